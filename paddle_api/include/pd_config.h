// Paddle's settings. Each is obeyed, refused, or accepted because it cannot change a result. Once a
// setting has been refused, PD_PredictorCreate refuses the config.
#pragma once

#include "pd_types.h"

PD_BEGIN_DECLARATIONS

PD_Config* PD_ConfigCreate(void);
void PD_ConfigDestroy(PD_Config* config);
PD_Cstr* PD_ConfigSummary(PD_Config* config);
void PD_ConfigSetInvalid(PD_Config* config);
PD_Bool PD_ConfigIsValid(PD_Config* config);

// The model. The paths that are returned belong to the config.

// A program file and its weights file, or a folder and the prefix of the files in it.
void PD_ConfigSetModel(PD_Config* config, const char* program, const char* params);
void PD_ConfigSetModelDir(PD_Config* config, const char* folder);
void PD_ConfigSetProgFile(PD_Config* config, const char* path);
void PD_ConfigSetParamsFile(PD_Config* config, const char* path);
const char* PD_ConfigGetModelDir(PD_Config* config);
const char* PD_ConfigGetProgFile(PD_Config* config);
const char* PD_ConfigGetParamsFile(PD_Config* config);
// Copies the contents of a program file and of a combined weights file.
void PD_ConfigSetModelBuffer(PD_Config* config, const char* program, size_t program_size,
                             const char* params, size_t params_size);
PD_Bool PD_ConfigModelFromMemory(PD_Config* config);
// Frees those copies.
void PD_ConfigPartiallyRelease(PD_Config* config);

// Settings that are obeyed.

// Any precision but float32 is refused.
void PD_ConfigEnableUseGpu(PD_Config* config, uint64_t pool_mb, int32_t device_id,
                           PD_PrecisionType precision);
// Clients of Paddle 2.4 and earlier give no precision.
#define PD_ConfigEnableUseGpu(...) PD_ENABLE_USE_GPU(__VA_ARGS__, PD_PRECISION_FLOAT32, 0)
#define PD_ENABLE_USE_GPU(config, pool_mb, device_id, precision, ...) \
  (PD_ConfigEnableUseGpu)(config, pool_mb, device_id, precision)
void PD_ConfigDisableGpu(PD_Config* config);
PD_Bool PD_ConfigUseGpu(PD_Config* config);
int32_t PD_ConfigGpuDeviceId(PD_Config* config);
int32_t PD_ConfigMemoryPoolInitSizeMb(PD_Config* config);
// Zero, the default, is one thread for each core, up to eight.
void PD_ConfigSetCpuMathLibraryNumThreads(PD_Config* config, int32_t threads);
int32_t PD_ConfigGetCpuMathLibraryNumThreads(PD_Config* config);
void PD_ConfigEnableMkldnnBfloat16(PD_Config* config);
PD_Bool PD_ConfigMkldnnBfloat16Enabled(PD_Config* config);

// Settings that are accepted unless they ask for other arithmetic. Lode runs its own passes,
// whichever of Paddle's are listed.

void PD_ConfigEnableTensorRtEngine(PD_Config* config, int64_t workspace_size,
                                   int32_t max_batch_size, int32_t min_subgraph_size,
                                   PD_PrecisionType precision, PD_Bool use_static,
                                   PD_Bool use_calibration);
void PD_ConfigEnableLiteEngine(PD_Config* config, PD_PrecisionType precision, PD_Bool zero_copy,
                               size_t pass_count, const char** passes, size_t op_count,
                               const char** ops);
void PD_ConfigSetBfloat16Op(PD_Config* config, size_t count, const char** names);
void PD_ConfigAppendPass(PD_Config* config, const char* pass);
void PD_ConfigInsertPass(PD_Config* config, size_t index, const char* pass);
void PD_ConfigDeletePass(PD_Config* config, const char* pass);
PD_OneDimArrayCstr* PD_ConfigAllPasses(PD_Config* config);

// Settings that are refused.

void PD_ConfigEnableXpu(PD_Config* config, int32_t l3_size, PD_Bool l3_locked, PD_Bool autotune,
                        const char* autotune_file, const char* precision, PD_Bool adaptive_length,
                        PD_Bool multi_stream);
void PD_ConfigEnableNpu(PD_Config* config, int32_t device_id);
void PD_ConfigEnableCustomDevice(PD_Config* config, const char* type, int32_t device_id,
                                 PD_PrecisionType precision);
void PD_ConfigEnableMkldnnQuantizer(PD_Config* config);

// Switches that only their getters observe. A quantised model runs in integers without being asked.

void PD_ConfigSwitchIrOptim(PD_Config* config, PD_Bool on);
PD_Bool PD_ConfigIrOptim(PD_Config* config);
void PD_ConfigEnableMemoryOptim(PD_Config* config, PD_Bool on);
PD_Bool PD_ConfigMemoryOptimEnabled(PD_Config* config);
void PD_ConfigEnableNewIR(PD_Config* config, PD_Bool on);
PD_Bool PD_ConfigNewIREnabled(PD_Config* config);
void PD_ConfigEnableNewExecutor(PD_Config* config, PD_Bool on);
PD_Bool PD_ConfigNewExecutorEnabled(PD_Config* config);
void PD_ConfigEnableMKLDNN(PD_Config* config);
PD_Bool PD_ConfigMkldnnEnabled(PD_Config* config);
void PD_ConfigEnableMkldnnInt8(PD_Config* config);
PD_Bool PD_ConfigMkldnnInt8Enabled(PD_Config* config);
void PD_ConfigEnableCudnn(PD_Config* config);
PD_Bool PD_ConfigCudnnEnabled(PD_Config* config);
void PD_ConfigEnableGpuMultiStream(PD_Config* config);
PD_Bool PD_ConfigThreadLocalStreamEnabled(PD_Config* config);
void PD_ConfigEnableProfile(PD_Config* config);
PD_Bool PD_ConfigProfileEnabled(PD_Config* config);
void PD_ConfigDisableGlogInfo(PD_Config* config);
PD_Bool PD_ConfigGlogInfoDisabled(PD_Config* config);
void PD_ConfigDisableFCPadding(PD_Config* config);
PD_Bool PD_ConfigUseFcPadding(PD_Config* config);

// Settings with no effect.

void PD_ConfigSetOptimCacheDir(PD_Config* config, const char* folder);
void PD_ConfigUseOptimizedModel(PD_Config* config, PD_Bool on);
void PD_ConfigSwitchIrDebug(PD_Config* config, PD_Bool on);
void PD_ConfigSetExecStream(PD_Config* config, void* stream);
void PD_ConfigSetMkldnnCacheCapacity(PD_Config* config, int32_t capacity);
void PD_ConfigSetMkldnnOp(PD_Config* config, size_t count, const char** names);
void PD_ConfigEnableONNXRuntime(PD_Config* config);
void PD_ConfigDisableONNXRuntime(PD_Config* config);
void PD_ConfigEnableORTOptimization(PD_Config* config);
void PD_ConfigEnableTensorRtOSS(PD_Config* config);
void PD_ConfigEnableVarseqlen(PD_Config* config);
void PD_ConfigEnableTensorRtDla(PD_Config* config, int32_t core);
void PD_ConfigDisableTensorRtOPs(PD_Config* config, size_t count, const char** names);
void PD_ConfigCollectShapeRangeInfo(PD_Config* config, const char* path);
void PD_ConfigEnableTunedTensorRtDynamicShape(PD_Config* config, const char* path,
                                              PD_Bool allow_build);
void PD_ConfigSetTrtDynamicShapeInfo(PD_Config* config, size_t count, const char** names,
                                     size_t* ranks, int32_t** min_shapes, int32_t** max_shapes,
                                     int32_t** optimal_shapes, PD_Bool disable_fp16);

// These give zero, as in a Paddle that was built without such engines and devices.

PD_Bool PD_ConfigONNXRuntimeEnabled(PD_Config* config);
PD_Bool PD_ConfigLiteEngineEnabled(PD_Config* config);
PD_Bool PD_ConfigMkldnnQuantizerEnabled(PD_Config* config);
PD_Bool PD_ConfigTensorRtEngineEnabled(PD_Config* config);
PD_Bool PD_ConfigTensorRtDynamicShapeEnabled(PD_Config* config);
PD_Bool PD_ConfigTunedTensorRtDynamicShape(PD_Config* config);
PD_Bool PD_ConfigTrtAllowBuildAtRuntime(PD_Config* config);
PD_Bool PD_ConfigTensorRtOssEnabled(PD_Config* config);
PD_Bool PD_ConfigTensorRtDlaEnabled(PD_Config* config);
PD_Bool PD_ConfigShapeRangeInfoCollected(PD_Config* config);
PD_Bool PD_ConfigUseXpu(PD_Config* config);
PD_Bool PD_ConfigUseNpu(PD_Config* config);
PD_Bool PD_ConfigUseCustomDevice(PD_Config* config);
int32_t PD_ConfigXpuDeviceId(PD_Config* config);
int32_t PD_ConfigNpuDeviceId(PD_Config* config);
int32_t PD_ConfigCustomDeviceId(PD_Config* config);
float PD_ConfigFractionOfGpuMemoryForPool(PD_Config* config);
// These give an empty string, which the caller passes to free.
const char* PD_ConfigShapeRangeInfoPath(PD_Config* config);
char* PD_ConfigCustomDeviceType(PD_Config* config);

PD_END_DECLARATIONS
