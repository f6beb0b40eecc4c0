// What the headers of Paddle Inference's C API share, as Lode implements it.
//
// A function that fails writes its error to standard error, keeps it for PD_GetLastError, and
// returns 0, NULL or an empty array. A function whose result has a Destroy gives it to the caller.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#define PD_BEGIN_DECLARATIONS extern "C" {
#define PD_END_DECLARATIONS }
#else
#define PD_BEGIN_DECLARATIONS
#define PD_END_DECLARATIONS
#endif

#ifndef TRUE
#define TRUE 1
#endif
#ifndef FALSE
#define FALSE 0
#endif

typedef int8_t PD_Bool;

typedef int32_t PD_PrecisionType;
enum { PD_PRECISION_FLOAT32, PD_PRECISION_INT8, PD_PRECISION_HALF, PD_PRECISION_BFLOAT16 };

typedef int32_t PD_PlaceType;
enum { PD_PLACE_UNK = -1, PD_PLACE_CPU, PD_PLACE_GPU, PD_PLACE_XPU };

typedef int32_t PD_DataType;
enum {
  PD_DATA_UNK = -1,
  PD_DATA_FLOAT32,
  PD_DATA_INT32,
  PD_DATA_INT64,
  PD_DATA_UINT8,
  PD_DATA_INT8
};

typedef struct PD_Config PD_Config;
typedef struct PD_Predictor PD_Predictor;
typedef struct PD_Tensor PD_Tensor;
