// The handle of a predictor's input or output. Its values are always in host memory.
//
// If setting an input's shape, values or LoD fails, runs fail until that is set again.
#pragma once

#include "pd_types.h"

PD_BEGIN_DECLARATIONS

void PD_TensorDestroy(PD_Tensor* tensor);

const char* PD_TensorGetName(PD_Tensor* tensor);
// Until there are values, that which the program declares.
PD_DataType PD_TensorGetDataType(PD_Tensor* tensor);

// Call it before giving an input its values.
void PD_TensorReshape(PD_Tensor* tensor, size_t rank, const int32_t* shape);
// [0] for an output that has no values.
PD_OneDimArrayInt32* PD_TensorGetShape(PD_Tensor* tensor);

// Offsets at each level, which stay until they are set again. No levels remove the LoD.
void PD_TensorSetLod(PD_Tensor* tensor, PD_TwoDimArraySize* lod);
PD_TwoDimArraySize* PD_TensorGetLod(PD_Tensor* tensor);

void PD_TensorCopyFromCpuFloat(PD_Tensor* tensor, const float* data);
void PD_TensorCopyFromCpuInt64(PD_Tensor* tensor, const int64_t* data);
void PD_TensorCopyFromCpuInt32(PD_Tensor* tensor, const int32_t* data);
void PD_TensorCopyFromCpuUint8(PD_Tensor* tensor, const uint8_t* data);
void PD_TensorCopyFromCpuInt8(PD_Tensor* tensor, const int8_t* data);

// These fail unless the values have that type.
void PD_TensorCopyToCpuFloat(PD_Tensor* tensor, float* data);
void PD_TensorCopyToCpuInt64(PD_Tensor* tensor, int64_t* data);
void PD_TensorCopyToCpuInt32(PD_Tensor* tensor, int32_t* data);
void PD_TensorCopyToCpuUint8(PD_Tensor* tensor, uint8_t* data);
void PD_TensorCopyToCpuInt8(PD_Tensor* tensor, int8_t* data);

// Where to write an input's values, before this run or any later one, until it outgrows that
// memory. `place` must be PD_PLACE_CPU.
float* PD_TensorMutableDataFloat(PD_Tensor* tensor, PD_PlaceType place);
int64_t* PD_TensorMutableDataInt64(PD_Tensor* tensor, PD_PlaceType place);
int32_t* PD_TensorMutableDataInt32(PD_Tensor* tensor, PD_PlaceType place);
uint8_t* PD_TensorMutableDataUint8(PD_Tensor* tensor, PD_PlaceType place);
int8_t* PD_TensorMutableDataInt8(PD_Tensor* tensor, PD_PlaceType place);

// The values, with their place and number. Later runs leave an output's values at the same address,
// until it outgrows that memory.
float* PD_TensorDataFloat(PD_Tensor* tensor, PD_PlaceType* place, int32_t* size);
int64_t* PD_TensorDataInt64(PD_Tensor* tensor, PD_PlaceType* place, int32_t* size);
int32_t* PD_TensorDataInt32(PD_Tensor* tensor, PD_PlaceType* place, int32_t* size);
uint8_t* PD_TensorDataUint8(PD_Tensor* tensor, PD_PlaceType* place, int32_t* size);
int8_t* PD_TensorDataInt8(PD_Tensor* tensor, PD_PlaceType* place, int32_t* size);

PD_END_DECLARATIONS
