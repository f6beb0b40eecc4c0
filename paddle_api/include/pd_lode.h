// What Lode adds to Paddle's C API: errors, and what the C++ API needs besides.
#pragma once

#include "pd_common.h"

PD_BEGIN_DECLARATIONS

// Why this thread's last call failed, or NULL if it succeeded. Valid until the thread's next call.
const char* PD_GetLastError(void);
// Says whether this thread asks for the error after every call, and returns what was said before.
// If so, errors are not printed, and a setting that is refused leaves its config usable.
PD_Bool PD_SetCallerChecksErrors(PD_Bool checks);

PD_Config* PD_ConfigClone(PD_Config* config);
// Ends bfloat16 too, which in Paddle is a part of oneDNN.
void PD_ConfigDisableMKLDNN(PD_Config* config);

// These serve every dtype, by a name such as "float64" or "bool".
const char* PD_TensorGetDataTypeName(PD_Tensor* tensor);
void PD_TensorCopyFromCpu(PD_Tensor* tensor, const char* dtype, const void* data);
void PD_TensorCopyToCpu(PD_Tensor* tensor, const char* dtype, void* data);
void* PD_TensorMutableData(PD_Tensor* tensor, const char* dtype, PD_PlaceType place);
void* PD_TensorData(PD_Tensor* tensor, const char* dtype, PD_PlaceType* place, int32_t* size);
// Each run reads `data` afresh, until the input is given other values or another shape.
void PD_TensorShareExternalData(PD_Tensor* tensor, const char* dtype, const void* data,
                                PD_PlaceType place);

PD_END_DECLARATIONS
