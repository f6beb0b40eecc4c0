// Freeing what the C API returns, and its version.
#pragma once

#include "pd_types.h"

PD_BEGIN_DECLARATIONS

// Every Destroy takes NULL too, and leaves the last error as it is.
void PD_OneDimArrayInt32Destroy(PD_OneDimArrayInt32* array);
void PD_OneDimArrayInt64Destroy(PD_OneDimArrayInt64* array);
void PD_OneDimArraySizeDestroy(PD_OneDimArraySize* array);
void PD_OneDimArrayCstrDestroy(PD_OneDimArrayCstr* array);
void PD_TwoDimArraySizeDestroy(PD_TwoDimArraySize* array);
void PD_CstrDestroy(PD_Cstr* text);
void PD_IOInfoDestroy(PD_IOInfo* info);
void PD_IOInfosDestroy(PD_IOInfos* infos);

// Begins "version: X.Y.Z\n", with the release of Paddle that Lode stands in for.
const char* PD_GetVersion(void);

PD_END_DECLARATIONS
