#include "paddle_api/config.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <string_view>

#include "absl/strings/match.h"
#include "framework/base/status.h"
#include "ops/transforms/export/serving.h"
#include "paddle_api/arrays.h"
#include "paddle_api/errors.h"
#include "pd_config.h"
#include "pd_lode.h"

namespace lode::paddle_api {
namespace {

// Runs the body of a setter, which returns a Status. A setter has no result, so a failure that the
// caller will not look for must stop the predictor from being made.
template <class Body>
void Configure(const char* function, PD_Config* config, const Body& body) noexcept {
  GuardWith(function, config, [&](PD_Config& self) {
    absl::Status status = body(self);
    if (self.refusal.ok() && !CallerChecksErrors()) self.refusal = InContext(status, function);
    return status;
  });
}

// The same for a body that returns nothing.
template <class Body>
void Change(const char* function, PD_Config* config, const Body& body) noexcept {
  Configure(function, config, [&](PD_Config& self) {
    body(self);
    return absl::OkStatus();
  });
}

void Accept(const char* function, PD_Config* config) {
  Change(function, config, [](PD_Config&) {});
}

void Note(const char* function, PD_Config* config, bool PD_Config::*field, bool value) {
  Change(function, config, [&](PD_Config& self) { self.*field = value; });
}

template <class T>
T Get(const char* function, PD_Config* config, T PD_Config::*field) {
  return Query(function, config, [&](PD_Config& self) { return self.*field; });
}

const char* GetPath(const char* function, PD_Config* config, std::string PD_Config::*field) {
  return OrEmpty(Query(function, config, [&](PD_Config& self) { return (self.*field).c_str(); }));
}

int Zero(const char* function, PD_Config* config) {
  Accept(function, config);
  return 0;
}

void Refuse(const char* function, PD_Config* config, const char* reason) {
  Configure(function, config, [&](PD_Config&) { return absl::UnimplementedError(reason); });
}

constexpr char kOtherDevice[] = "Lode runs only on CPUs and NVIDIA GPUs; choose one of those";

// Any unknown number passes, since a binding that knows PD_ConfigEnableUseGpu by its three
// arguments of old leaves rubbish in the fourth.
absl::Status CheckFloat32(PD_PrecisionType precision) {
  LODE_REQUIRE(precision < PD_PRECISION_INT8 || precision > PD_PRECISION_BFLOAT16,
               "Lode computes in the model's own dtypes there; ask for the precision float32");
  return absl::OkStatus();
}

absl::Status InsertPass(PD_Config& config, size_t index, const std::string& pass) {
  for (const char* word : {"quant", "bfloat16", "bf16", "mixed_precision", "int8", "fp16"}) {
    LODE_REQUIRE(!absl::StrContains(pass, word), "Lode lacks Paddle's pass '", pass,
                 "', which would change the results; leave it out");
  }
  // An index counts Paddle's own passes, which are not listed.
  config.passes.insert(config.passes.begin() + std::min(index, config.passes.size()), pass);
  return absl::OkStatus();
}

void SetPaths(PD_Config& config, std::string folder, std::string program, std::string params) {
  config.folder = std::move(folder);
  config.program_file = std::move(program);
  config.params_file = std::move(params);
  config.from_memory = false;
  config.buffers = nullptr;
}

absl::StatusOr<Model> Served(absl::StatusOr<Model> model, const std::filesystem::path& path) {
  if (!model.ok() || !internal::IsForTraining(model->program, path)) return model;
  return internal::ForServing(*std::move(model), {});
}

}  // namespace
}  // namespace lode::paddle_api

namespace api = lode::paddle_api;

absl::StatusOr<lode::Model> PD_Config::Load() const {
  namespace fs = std::filesystem;
  LODE_RETURN_IF_ERROR(refusal);
  LODE_REQUIRE(valid, "the config was marked as invalid; make a new one");
  if (from_memory) {
    LODE_REQUIRE(buffers != nullptr, "the config has let go of its model in memory; clone the ",
                 "predictor that it made, or set the buffers again");
    return api::Served(lode::LoadModelFromMemory(buffers->program, buffers->params), {});
  }
  fs::path path = program_file.empty() ? folder : program_file;
  LODE_REQUIRE(!path.empty(), "the config names no model; set its folder, files or buffers");
  if (params_file.empty()) return api::Served(lode::LoadModel(path), path);
  std::error_code ignored;
  if (fs::is_directory(path, ignored) && !fs::is_regular_file(params_file, ignored)) {
    path /= params_file;  // Paddle 3 takes a folder and a prefix.
    return api::Served(lode::LoadModel(path), path);
  }
  return api::Served(lode::LoadModel(path, fs::path(params_file)), path);
}

PD_Config* PD_ConfigCreate() {
  return api::Guard(__func__, []() -> absl::StatusOr<PD_Config*> { return new PD_Config; });
}

PD_Config* PD_ConfigClone(PD_Config* config) {
  return api::Query(__func__, config, [](PD_Config& self) { return new PD_Config(self); });
}

void PD_ConfigDestroy(PD_Config* config) { delete config; }

PD_Cstr* PD_ConfigSummary(PD_Config* config) {
  const auto summary = [](PD_Config& self) {
    const std::string& path = self.program_file.empty() ? self.folder : self.program_file;
    const int threads = self.options.threads;
    return lode::Cat("runtime: Lode\nmodel: ", self.from_memory ? "in memory" : path,
                     "\nplace: ", self.options.place, "\nthreads: ",
                     threads != 0 ? lode::Cat(threads) : "one for each core, up to eight",
                     "\nprecision: ", lode::PrecisionName(self.options.precision), "\n");
  };
  return api::Give(__func__, api::Query(__func__, config, summary));
}

void PD_ConfigSetInvalid(PD_Config* config) {
  api::Note(__func__, config, &PD_Config::valid, false);
}

PD_Bool PD_ConfigIsValid(PD_Config* config) {
  return api::Query(__func__, config,
                    [](PD_Config& self) { return self.valid && self.refusal.ok(); });
}

void PD_ConfigSetModel(PD_Config* config, const char* program, const char* params) {
  api::Change(__func__, config, [&](PD_Config& self) {
    api::SetPaths(self, "", api::OrEmpty(program), api::OrEmpty(params));
  });
}

void PD_ConfigSetModelDir(PD_Config* config, const char* folder) {
  api::Change(__func__, config,
              [&](PD_Config& self) { api::SetPaths(self, api::OrEmpty(folder), "", ""); });
}

void PD_ConfigSetProgFile(PD_Config* config, const char* path) {
  api::Change(__func__, config, [&](PD_Config& self) {
    api::SetPaths(self, "", api::OrEmpty(path), self.params_file);
  });
}

void PD_ConfigSetParamsFile(PD_Config* config, const char* path) {
  api::Change(__func__, config, [&](PD_Config& self) { self.params_file = api::OrEmpty(path); });
}

const char* PD_ConfigGetModelDir(PD_Config* config) {
  return api::GetPath(__func__, config, &PD_Config::folder);
}

const char* PD_ConfigGetProgFile(PD_Config* config) {
  return api::GetPath(__func__, config, &PD_Config::program_file);
}

const char* PD_ConfigGetParamsFile(PD_Config* config) {
  return api::GetPath(__func__, config, &PD_Config::params_file);
}

void PD_ConfigSetModelBuffer(PD_Config* config, const char* program, size_t program_size,
                             const char* params, size_t params_size) {
  api::Configure(__func__, config, [&](PD_Config& self) {
    api::SetPaths(self, "", "", "");
    LODE_REQUIRE(
        (program != nullptr || program_size == 0) && (params != nullptr || params_size == 0),
        "a buffer is NULL, but its size is not 0");
    self.buffers = std::make_shared<PD_Config::Buffers>(PD_Config::Buffers{
        {api::OrEmpty(program), program_size}, {api::OrEmpty(params), params_size}});
    self.from_memory = true;
    return absl::OkStatus();
  });
}

PD_Bool PD_ConfigModelFromMemory(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::from_memory);
}

void PD_ConfigPartiallyRelease(PD_Config* config) {
  api::Change(__func__, config, [](PD_Config& self) { self.buffers = nullptr; });
}

void(PD_ConfigEnableUseGpu)(PD_Config* config, uint64_t pool_mb, int32_t device_id,
                            PD_PrecisionType precision) {
  api::Configure(__func__, config, [&](PD_Config& self) {
    LODE_RETURN_IF_ERROR(api::CheckFloat32(precision));
    self.options.place = lode::CUDAPlace(device_id);
    self.pool_mb = static_cast<int32_t>(pool_mb);
    return absl::OkStatus();
  });
}

void PD_ConfigDisableGpu(PD_Config* config) {
  api::Change(__func__, config, [](PD_Config& self) { self.options.place = lode::CPUPlace(); });
}

PD_Bool PD_ConfigUseGpu(PD_Config* config) {
  return api::Query(__func__, config, [](PD_Config& self) { return self.options.place.is_gpu(); });
}

int32_t PD_ConfigGpuDeviceId(PD_Config* config) {
  return api::Query(__func__, config, [](PD_Config& self) { return self.options.place.index; });
}

int32_t PD_ConfigMemoryPoolInitSizeMb(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::pool_mb);
}

void PD_ConfigSetCpuMathLibraryNumThreads(PD_Config* config, int32_t threads) {
  api::Change(__func__, config, [&](PD_Config& self) { self.options.threads = threads; });
}

int32_t PD_ConfigGetCpuMathLibraryNumThreads(PD_Config* config) {
  return api::Query(__func__, config, [](PD_Config& self) { return self.options.threads; });
}

void PD_ConfigEnableMkldnnBfloat16(PD_Config* config) {
  api::Change(__func__, config,
              [](PD_Config& self) { self.options.precision = lode::Precision::kBf16; });
}

PD_Bool PD_ConfigMkldnnBfloat16Enabled(PD_Config* config) {
  return api::Query(__func__, config, [](PD_Config& self) {
    return self.options.precision == lode::Precision::kBf16;
  });
}

void PD_ConfigDisableMKLDNN(PD_Config* config) {
  api::Change(__func__, config, [](PD_Config& self) {
    self.mkldnn = false;
    self.options.precision = lode::Precision::kFp32;
  });
}

void PD_ConfigEnableTensorRtEngine(PD_Config* config, int64_t, int32_t, int32_t,
                                   PD_PrecisionType precision, PD_Bool, PD_Bool) {
  api::Configure(__func__, config, [&](PD_Config&) { return api::CheckFloat32(precision); });
}

void PD_ConfigEnableLiteEngine(PD_Config* config, PD_PrecisionType precision, PD_Bool, size_t,
                               const char**, size_t, const char**) {
  api::Configure(__func__, config, [&](PD_Config&) { return api::CheckFloat32(precision); });
}

void PD_ConfigSetBfloat16Op(PD_Config* config, size_t count, const char**) {
  if (count == 0) return api::Accept(__func__, config);
  api::Refuse(__func__, config, "Lode chooses the ops for bfloat16 itself; name none");
}

void PD_ConfigAppendPass(PD_Config* config, const char* pass) {
  api::Configure(__func__, config, [&](PD_Config& self) {
    return api::InsertPass(self, SIZE_MAX, api::OrEmpty(pass));
  });
}

void PD_ConfigInsertPass(PD_Config* config, size_t index, const char* pass) {
  api::Configure(__func__, config,
                 [&](PD_Config& self) { return api::InsertPass(self, index, api::OrEmpty(pass)); });
}

void PD_ConfigDeletePass(PD_Config* config, const char* pass) {
  api::Change(__func__, config,
              [&](PD_Config& self) { std::erase(self.passes, api::OrEmpty(pass)); });
}

PD_OneDimArrayCstr* PD_ConfigAllPasses(PD_Config* config) {
  return api::Give(__func__, api::Get(__func__, config, &PD_Config::passes));
}

void PD_ConfigEnableXpu(PD_Config* config, int32_t, PD_Bool, PD_Bool, const char*, const char*,
                        PD_Bool, PD_Bool) {
  api::Refuse(__func__, config, api::kOtherDevice);
}

void PD_ConfigEnableNpu(PD_Config* config, int32_t) {
  api::Refuse(__func__, config, api::kOtherDevice);
}

void PD_ConfigEnableCustomDevice(PD_Config* config, const char*, int32_t, PD_PrecisionType) {
  api::Refuse(__func__, config, api::kOtherDevice);
}

void PD_ConfigEnableMkldnnQuantizer(PD_Config* config) {
  api::Refuse(__func__, config, "Lode does not calibrate; quantise the model with PaddleSlim");
}

void PD_ConfigSwitchIrOptim(PD_Config* config, PD_Bool on) {
  api::Note(__func__, config, &PD_Config::ir_optim, on != 0);
}
PD_Bool PD_ConfigIrOptim(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::ir_optim);
}

void PD_ConfigEnableMemoryOptim(PD_Config* config, PD_Bool on) {
  api::Note(__func__, config, &PD_Config::memory_optim, on != 0);
}
PD_Bool PD_ConfigMemoryOptimEnabled(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::memory_optim);
}

void PD_ConfigEnableNewIR(PD_Config* config, PD_Bool on) {
  api::Note(__func__, config, &PD_Config::new_ir, on != 0);
}
PD_Bool PD_ConfigNewIREnabled(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::new_ir);
}

void PD_ConfigEnableNewExecutor(PD_Config* config, PD_Bool on) {
  api::Note(__func__, config, &PD_Config::new_executor, on != 0);
}
PD_Bool PD_ConfigNewExecutorEnabled(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::new_executor);
}

void PD_ConfigEnableMKLDNN(PD_Config* config) {
  api::Note(__func__, config, &PD_Config::mkldnn, true);
}
PD_Bool PD_ConfigMkldnnEnabled(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::mkldnn);
}

void PD_ConfigEnableMkldnnInt8(PD_Config* config) {
  api::Note(__func__, config, &PD_Config::mkldnn_int8, true);
}
PD_Bool PD_ConfigMkldnnInt8Enabled(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::mkldnn_int8);
}

void PD_ConfigEnableCudnn(PD_Config* config) {
  api::Note(__func__, config, &PD_Config::cudnn, true);
}
PD_Bool PD_ConfigCudnnEnabled(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::cudnn);
}

void PD_ConfigEnableGpuMultiStream(PD_Config* config) {
  api::Note(__func__, config, &PD_Config::multi_stream, true);
}
PD_Bool PD_ConfigThreadLocalStreamEnabled(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::multi_stream);
}

void PD_ConfigEnableProfile(PD_Config* config) {
  api::Note(__func__, config, &PD_Config::profile, true);
}
PD_Bool PD_ConfigProfileEnabled(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::profile);
}

void PD_ConfigDisableGlogInfo(PD_Config* config) {
  api::Note(__func__, config, &PD_Config::quiet, true);
}
PD_Bool PD_ConfigGlogInfoDisabled(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::quiet);
}

void PD_ConfigDisableFCPadding(PD_Config* config) {
  api::Note(__func__, config, &PD_Config::fc_padding, false);
}
PD_Bool PD_ConfigUseFcPadding(PD_Config* config) {
  return api::Get(__func__, config, &PD_Config::fc_padding);
}

void PD_ConfigSetOptimCacheDir(PD_Config* config, const char*) { api::Accept(__func__, config); }
void PD_ConfigUseOptimizedModel(PD_Config* config, PD_Bool) { api::Accept(__func__, config); }
void PD_ConfigSwitchIrDebug(PD_Config* config, PD_Bool) { api::Accept(__func__, config); }
void PD_ConfigSetExecStream(PD_Config* config, void*) { api::Accept(__func__, config); }
void PD_ConfigSetMkldnnCacheCapacity(PD_Config* config, int32_t) { api::Accept(__func__, config); }
void PD_ConfigSetMkldnnOp(PD_Config* config, size_t, const char**) {
  api::Accept(__func__, config);
}
void PD_ConfigEnableONNXRuntime(PD_Config* config) { api::Accept(__func__, config); }
void PD_ConfigDisableONNXRuntime(PD_Config* config) { api::Accept(__func__, config); }
void PD_ConfigEnableORTOptimization(PD_Config* config) { api::Accept(__func__, config); }
void PD_ConfigEnableTensorRtOSS(PD_Config* config) { api::Accept(__func__, config); }
void PD_ConfigEnableVarseqlen(PD_Config* config) { api::Accept(__func__, config); }
void PD_ConfigEnableTensorRtDla(PD_Config* config, int32_t) { api::Accept(__func__, config); }
void PD_ConfigDisableTensorRtOPs(PD_Config* config, size_t, const char**) {
  api::Accept(__func__, config);
}
void PD_ConfigCollectShapeRangeInfo(PD_Config* config, const char*) {
  api::Accept(__func__, config);
}
void PD_ConfigEnableTunedTensorRtDynamicShape(PD_Config* config, const char*, PD_Bool) {
  api::Accept(__func__, config);
}
void PD_ConfigSetTrtDynamicShapeInfo(PD_Config* config, size_t, const char**, size_t*, int32_t**,
                                     int32_t**, int32_t**, PD_Bool) {
  api::Accept(__func__, config);
}

PD_Bool PD_ConfigONNXRuntimeEnabled(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigLiteEngineEnabled(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigMkldnnQuantizerEnabled(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigTensorRtEngineEnabled(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigTensorRtDynamicShapeEnabled(PD_Config* config) {
  return api::Zero(__func__, config);
}
PD_Bool PD_ConfigTunedTensorRtDynamicShape(PD_Config* config) {
  return api::Zero(__func__, config);
}
PD_Bool PD_ConfigTrtAllowBuildAtRuntime(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigTensorRtOssEnabled(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigTensorRtDlaEnabled(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigShapeRangeInfoCollected(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigUseXpu(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigUseNpu(PD_Config* config) { return api::Zero(__func__, config); }
PD_Bool PD_ConfigUseCustomDevice(PD_Config* config) { return api::Zero(__func__, config); }
int32_t PD_ConfigXpuDeviceId(PD_Config* config) { return api::Zero(__func__, config); }
int32_t PD_ConfigNpuDeviceId(PD_Config* config) { return api::Zero(__func__, config); }
int32_t PD_ConfigCustomDeviceId(PD_Config* config) { return api::Zero(__func__, config); }
float PD_ConfigFractionOfGpuMemoryForPool(PD_Config* config) { return api::Zero(__func__, config); }

const char* PD_ConfigShapeRangeInfoPath(PD_Config* config) {
  api::Accept(__func__, config);
  return strdup("");
}

char* PD_ConfigCustomDeviceType(PD_Config* config) {
  api::Accept(__func__, config);
  return strdup("");
}
