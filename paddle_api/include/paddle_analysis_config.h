// Paddle's settings. Each is obeyed, throws, or is accepted because it cannot change a result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "paddle_infer_declare.h"
#include "paddle_pass_builder.h"

namespace paddle {

class AnalysisConfig {
 public:
  enum class Precision { kFloat32, kInt8, kHalf, kBf16 };
  using OpTypes = std::unordered_set<std::string>;
  using Names = std::vector<std::string>;
  using Shapes = std::map<std::string, std::vector<int>>;

  AnalysisConfig()
      : handle_(lode_detail::Take(PD_ConfigDestroy, PD_ConfigCreate)), passes_(handle_.get()) {}
  explicit AnalysisConfig(const std::string& folder) : AnalysisConfig() { SetModel(folder); }
  AnalysisConfig(const std::string& program, const std::string& params) : AnalysisConfig() {
    SetModel(program, params);
  }
  AnalysisConfig(const AnalysisConfig& other)
      : handle_(other.CloneHandle()), passes_(handle_.get()) {
    ReadPaths();
  }
  AnalysisConfig& operator=(const AnalysisConfig& other) {
    if (this == &other) return *this;
    handle_ = other.CloneHandle();
    passes_ = PassStrategy(handle_.get());
    ReadPaths();
    return *this;
  }

  // A copy for the C API.
  lode_detail::Owned<PD_Config> CloneHandle() const {
    return lode_detail::Take(PD_ConfigDestroy, PD_ConfigClone, handle_.get());
  }

  std::string Summary() const {
    return lode_detail::Take(PD_CstrDestroy, PD_ConfigSummary, handle_.get())->data;
  }
  bool is_valid() const { return Get(PD_ConfigIsValid) != 0; }

  // The model.

  void SetModel(const std::string& folder) { SetSource(PD_ConfigSetModelDir, folder.c_str()); }
  // A program file and its weights file, or a folder and the prefix of the files in it.
  void SetModel(const std::string& program, const std::string& params) {
    SetSource(PD_ConfigSetModel, program.c_str(), params.c_str());
  }
  void SetProgFile(const std::string& path) { SetSource(PD_ConfigSetProgFile, path.c_str()); }
  void SetParamsFile(const std::string& path) { SetSource(PD_ConfigSetParamsFile, path.c_str()); }
  // Copies the contents of a program file and of a combined weights file.
  void SetModelBuffer(const char* program, size_t program_size, const char* params,
                      size_t params_size) {
    SetSource(PD_ConfigSetModelBuffer, program, program_size, params, params_size);
  }
  void PartiallyRelease() { Set(PD_ConfigPartiallyRelease); }
  bool model_from_memory() const { return Get(PD_ConfigModelFromMemory) != 0; }
  const std::string& model_dir() const { return folder_; }
  const std::string& prog_file() const { return program_; }
  const std::string& params_file() const { return params_; }

  // Settings that are obeyed.

  void EnableUseGpu(uint64_t pool_mb, int device_id = 0,
                    Precision precision = Precision::kFloat32) {
    Set(PD_ConfigEnableUseGpu, pool_mb, device_id, static_cast<PD_PrecisionType>(precision));
  }
  void DisableGpu() { Set(PD_ConfigDisableGpu); }
  bool use_gpu() const { return Get(PD_ConfigUseGpu) != 0; }
  int gpu_device_id() const { return Get(PD_ConfigGpuDeviceId); }
  int memory_pool_init_size_mb() const { return Get(PD_ConfigMemoryPoolInitSizeMb); }
  void SetCpuMathLibraryNumThreads(int threads) {
    Set(PD_ConfigSetCpuMathLibraryNumThreads, threads);
  }
  int cpu_math_library_num_threads() const { return Get(PD_ConfigGetCpuMathLibraryNumThreads); }
  void EnableMkldnnBfloat16() { Set(PD_ConfigEnableMkldnnBfloat16); }
  void EnableOnednnBfloat16() { Set(PD_ConfigEnableMkldnnBfloat16); }
  bool mkldnn_bfloat16_enabled() const { return Get(PD_ConfigMkldnnBfloat16Enabled) != 0; }
  void DisableMKLDNN() { Set(PD_ConfigDisableMKLDNN); }
  void DisableONEDNN() { Set(PD_ConfigDisableMKLDNN); }

  // Settings that are accepted unless they ask for other arithmetic.

  void EnableTensorRtEngine(int64_t workspace_size = 1 << 30, int max_batch_size = 1,
                            int min_subgraph_size = 3, Precision precision = Precision::kFloat32,
                            bool use_static = false, bool use_calibration = true,
                            bool /*use_cuda_graph*/ = false) {
    Set(PD_ConfigEnableTensorRtEngine, workspace_size, max_batch_size, min_subgraph_size,
        static_cast<PD_PrecisionType>(precision), use_static, use_calibration);
  }
  void EnableLiteEngine(Precision precision = Precision::kFloat32, bool zero_copy = false,
                        const Names& = {}, const Names& = {}) {
    Set(PD_ConfigEnableLiteEngine, static_cast<PD_PrecisionType>(precision), zero_copy, 0, nullptr,
        0, nullptr);
  }
  void SetBfloat16Op(const OpTypes& types) { Set(PD_ConfigSetBfloat16Op, types.size(), nullptr); }
  PassStrategy* pass_builder() const { return &passes_; }
  void DeletePass(const std::string& pass) { passes_.DeletePass(pass); }
  void EnableCustomPasses(const Names& passes, bool /*only_these*/ = false) {
    for (const std::string& pass : passes) passes_.AppendPass(pass);
  }

  // Settings that throw.

  template <class... Arguments>
  void EnableXpu(const Arguments&...) {
    Set(PD_ConfigEnableXpu, 0, false, false, "", "", false, false);
  }
  void EnableNpu(int device_id = 0) { Set(PD_ConfigEnableNpu, device_id); }
  void EnableCustomDevice(const std::string& type, int device_id = 0,
                          Precision precision = Precision::kFloat32) {
    Set(PD_ConfigEnableCustomDevice, type.c_str(), device_id,
        static_cast<PD_PrecisionType>(precision));
  }
  void EnableMkldnnQuantizer() { Set(PD_ConfigEnableMkldnnQuantizer); }

  // Switches that only their getters observe.

  void SwitchIrOptim(int on = true) { Set(PD_ConfigSwitchIrOptim, on != 0); }
  bool ir_optim() const { return Get(PD_ConfigIrOptim) != 0; }
  void EnableMemoryOptim(bool on = true) { Set(PD_ConfigEnableMemoryOptim, on); }
  bool enable_memory_optim() const { return Get(PD_ConfigMemoryOptimEnabled) != 0; }
  void EnableNewIR(bool on = true) { Set(PD_ConfigEnableNewIR, on); }
  bool new_ir_enabled() const { return Get(PD_ConfigNewIREnabled) != 0; }
  void EnableNewExecutor(bool on = true) { Set(PD_ConfigEnableNewExecutor, on); }
  bool new_executor_enabled() const { return Get(PD_ConfigNewExecutorEnabled) != 0; }
  void EnableMKLDNN() { Set(PD_ConfigEnableMKLDNN); }
  void EnableONEDNN() { Set(PD_ConfigEnableMKLDNN); }
  bool mkldnn_enabled() const { return Get(PD_ConfigMkldnnEnabled) != 0; }
  bool onednn_enabled() const { return Get(PD_ConfigMkldnnEnabled) != 0; }
  void EnableMkldnnInt8(const OpTypes& = {}) { Set(PD_ConfigEnableMkldnnInt8); }
  void EnableOnednnInt8(const OpTypes& = {}) { Set(PD_ConfigEnableMkldnnInt8); }
  bool mkldnn_int8_enabled() const { return Get(PD_ConfigMkldnnInt8Enabled) != 0; }
  void EnableCUDNN() { Set(PD_ConfigEnableCudnn); }
  bool cudnn_enabled() const { return Get(PD_ConfigCudnnEnabled) != 0; }
  void EnableGpuMultiStream() { Set(PD_ConfigEnableGpuMultiStream); }
  bool thread_local_stream_enabled() const { return Get(PD_ConfigThreadLocalStreamEnabled) != 0; }
  void EnableProfile() { Set(PD_ConfigEnableProfile); }
  bool profile_enabled() const { return Get(PD_ConfigProfileEnabled) != 0; }
  void DisableGlogInfo() { Set(PD_ConfigDisableGlogInfo); }
  bool glog_info_disabled() const { return Get(PD_ConfigGlogInfoDisabled) != 0; }
  void DisableFCPadding() { Set(PD_ConfigDisableFCPadding); }
  bool use_fc_padding() const { return Get(PD_ConfigUseFcPadding) != 0; }

  // Settings with no effect.

  void SwitchUseFeedFetchOps(int = true) {}
  void SwitchSpecifyInputNames(bool = true) {}
  void SwitchIrDebug(int = true, const Names& = {}) {}
  void SetOptimizationLevel(int) {}
  void SetOptimCacheDir(const std::string&) {}
  void EnableSaveOptimModel(bool) {}
  void UseOptimizedModel(bool = true) {}
  void SetExecStream(void*) {}
  void EnableCINN() {}
  void SetMkldnnCacheCapacity(int) {}
  void SetOnednnCacheCapacity(int) {}
  void SetMKLDNNOp(const OpTypes&) {}
  void DisableMkldnnFcPasses() {}
  void DisableOnednnFcPasses() {}
  void EnableONNXRuntime() {}
  void DisableONNXRuntime() {}
  void EnableORTOptimization() {}
  void EnableLowPrecisionIO(bool = true) {}
  void Exp_DisableMixedPrecisionOps(const OpTypes&) {}
  void Exp_EnableMixedPrecisionOps(const OpTypes&) {}
  void Exp_EnableUseCutlass() {}
  void Exp_DisableTensorRtOPs(const Names&) {}
  void SetTRTDynamicShapeInfo(const Shapes&, const Shapes&, const Shapes&, bool = false) {}
  void EnableTunedTensorRtDynamicShape(const std::string& = "", bool = true) {}
  void CollectShapeRangeInfo(const std::string&) {}
  void EnableTensorRTMemoryOptim(bool = true, int = 0) {}
  void EnableTensorRtDLA(int = 0) {}
  void EnableTensorRtOSS() {}
  void EnableVarseqlen() {}

  // What a Paddle that was built without these engines and devices says of them.

  bool tensorrt_engine_enabled() const { return false; }
  bool tensorrt_dynamic_shape_enabled() const { return false; }
  bool tuned_tensorrt_dynamic_shape() const { return false; }
  bool shape_range_info_collected() const { return false; }
  bool lite_engine_enabled() const { return false; }
  bool use_onnxruntime() const { return false; }
  bool use_xpu() const { return false; }
  bool use_custom_device() const { return false; }

 private:
  template <class Function, class... Arguments>
  void Set(Function function, Arguments... arguments) {
    lode_detail::Call(function, handle_.get(), arguments...);
  }

  template <class Result>
  Result Get(Result (*function)(PD_Config*)) const {
    return lode_detail::Get(function, handle_.get());
  }

  template <class Function, class... Arguments>
  void SetSource(Function function, Arguments... arguments) {
    Set(function, arguments...);
    ReadPaths();
  }

  void ReadPaths() {
    folder_ = Get(PD_ConfigGetModelDir);
    program_ = Get(PD_ConfigGetProgFile);
    params_ = Get(PD_ConfigGetParamsFile);
  }

  lode_detail::Owned<PD_Config> handle_;
  mutable PassStrategy passes_;
  std::string folder_;
  std::string program_;
  std::string params_;
};

}  // namespace paddle
