// Paddle Inference's C++ API, as Lode implements it. Any failure throws paddle_infer::Error.
#pragma once

// Clients rely on Paddle's header to include some of these.
#include <cassert>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "paddle_analysis_config.h"
#include "paddle_tensor.h"

namespace paddle_infer {

using Config = paddle::AnalysisConfig;
using PrecisionType = Config::Precision;

// For one thread at a time. Clones share the plan and the weights.
class Predictor {
 public:
  explicit Predictor(const Config& config)
      : handle_(detail::Take(PD_PredictorDestroy, PD_PredictorCreate, config.CloneHandle().get())) {
  }

  std::unique_ptr<Predictor> Clone(void* /*stream*/ = nullptr) {
    return std::unique_ptr<Predictor>(
        new Predictor(detail::Take(PD_PredictorDestroy, PD_PredictorClone, handle_.get())));
  }

  std::vector<std::string> GetInputNames() {
    return detail::TakeNames(PD_PredictorGetInputNames, handle_.get());
  }
  std::vector<std::string> GetOutputNames() {
    return detail::TakeNames(PD_PredictorGetOutputNames, handle_.get());
  }

  // A handle serves for any number of runs, and may outlive the predictor.
  std::unique_ptr<Tensor> GetInputHandle(const std::string& name) {
    return Handle(PD_PredictorGetInputHandle, name);
  }
  std::unique_ptr<Tensor> GetOutputHandle(const std::string& name) {
    return Handle(PD_PredictorGetOutputHandle, name);
  }

  // As the program declares them.
  std::map<std::string, std::vector<int64_t>> GetInputTensorShape() {
    return Shapes(PD_PredictorGetInputInfos);
  }
  std::map<std::string, std::vector<int64_t>> GetOutputTensorShape() {
    return Shapes(PD_PredictorGetOutputInfos);
  }

  std::map<std::string, DataType> GetInputTypes() {
    return Types(GetInputNames(), PD_PredictorGetInputHandle);
  }
  std::map<std::string, DataType> GetOutputTypes() {
    return Types(GetOutputNames(), PD_PredictorGetOutputHandle);
  }

  // Returns true, or throws. The predictor can run again after a failure.
  bool Run() { return detail::Get(PD_PredictorRun, handle_.get()) != 0; }

  void ClearIntermediateTensor() {
    detail::Call(PD_PredictorClearIntermediateTensor, handle_.get());
  }
  uint64_t TryShrinkMemory() { return detail::Get(PD_PredictorTryShrinkMemory, handle_.get()); }

 private:
  using GetHandle = PD_Tensor* (*)(PD_Predictor*, const char*);

  explicit Predictor(detail::Owned<PD_Predictor> handle) : handle_(std::move(handle)) {}

  std::unique_ptr<Tensor> Handle(GetHandle get, const std::string& name) {
    return std::unique_ptr<Tensor>(
        new Tensor(detail::Take(PD_TensorDestroy, get, handle_.get(), name.c_str())));
  }

  std::map<std::string, std::vector<int64_t>> Shapes(PD_IOInfos* (*get)(PD_Predictor*)) {
    const auto infos = detail::Take(PD_IOInfosDestroy, get, handle_.get());
    std::map<std::string, std::vector<int64_t>> shapes;
    for (size_t i = 0; i < infos->size; ++i) {
      const PD_IOInfo& info = *infos->io_info[i];
      shapes[info.name->data].assign(info.shape->data, info.shape->data + info.shape->size);
    }
    return shapes;
  }

  std::map<std::string, DataType> Types(const std::vector<std::string>& names, GetHandle get) {
    std::map<std::string, DataType> types;
    for (const std::string& name : names) types[name] = Handle(get, name)->type();
    return types;
  }

  detail::Owned<PD_Predictor> handle_;
};

inline std::shared_ptr<Predictor> CreatePredictor(const Config& config) {
  return std::make_shared<Predictor>(config);
}

inline std::string GetVersion() { return PD_GetVersion(); }

inline int GetNumBytesOfDataType(DataType type) {
  if (type == INT64 || type == FLOAT64) return 8;
  if (type == FLOAT32 || type == INT32) return 4;
  return type == FLOAT16 || type == BFLOAT16 ? 2 : 1;
}

namespace services {

// Predictors that share one plan and its weights.
class PredictorPool {
 public:
  explicit PredictorPool(const Config& config, size_t size = 1) {
    if (size == 0) throw Error("a pool needs at least one predictor");
    predictors_.push_back(CreatePredictor(config));
    while (predictors_.size() < size) predictors_.push_back(predictors_[0]->Clone());
  }

  Predictor* Retrieve(size_t index) {
    if (index < predictors_.size()) return predictors_[index].get();
    throw Error("there is no predictor " + std::to_string(index) + " in a pool of " +
                std::to_string(predictors_.size()));
  }
  Predictor* Retrive(size_t index) { return Retrieve(index); }  // As Paddle 2 spells it.

 private:
  std::vector<std::shared_ptr<Predictor>> predictors_;
};

}  // namespace services
}  // namespace paddle_infer

namespace paddle {

inline std::string get_version() { return paddle_infer::GetVersion(); }

}  // namespace paddle
