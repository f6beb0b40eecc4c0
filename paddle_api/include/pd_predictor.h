// A loaded model. One thread at a time may use a predictor and its handles.
#pragma once

#include "pd_types.h"

PD_BEGIN_DECLARATIONS

// The caller still owns `config`. Once this succeeds, the config lets go of any model in memory.
PD_Predictor* PD_PredictorCreate(PD_Config* config);
// Shares the plan and the weights, and has handles of its own. Any thread may call it at any time.
PD_Predictor* PD_PredictorClone(PD_Predictor* predictor);
// Clones and handles may outlive it.
void PD_PredictorDestroy(PD_Predictor* predictor);

size_t PD_PredictorGetInputNum(PD_Predictor* predictor);
size_t PD_PredictorGetOutputNum(PD_Predictor* predictor);
PD_OneDimArrayCstr* PD_PredictorGetInputNames(PD_Predictor* predictor);
PD_OneDimArrayCstr* PD_PredictorGetOutputNames(PD_Predictor* predictor);
PD_IOInfos* PD_PredictorGetInputInfos(PD_Predictor* predictor);
PD_IOInfos* PD_PredictorGetOutputInfos(PD_Predictor* predictor);

// A handle serves for any number of runs.
PD_Tensor* PD_PredictorGetInputHandle(PD_Predictor* predictor, const char* name);
PD_Tensor* PD_PredictorGetOutputHandle(PD_Predictor* predictor, const char* name);

// After a failure the outputs have no values, and the predictor can run again.
PD_Bool PD_PredictorRun(PD_Predictor* predictor);

// Has no effect: a run keeps no intermediate values.
void PD_PredictorClearIntermediateTensor(PD_Predictor* predictor);
// Frees the working memory that is kept between runs, and returns how many bytes.
uint64_t PD_PredictorTryShrinkMemory(PD_Predictor* predictor);

PD_END_DECLARATIONS
