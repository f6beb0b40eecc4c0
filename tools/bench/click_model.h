// Training a click model: ragged id features share a sparse host table, and dense layers follow.
#pragma once

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "lode/lode.h"
#include "timing.h"

namespace lode {

struct ClickModel {
  // Enough that the rows of the rare ids have left the nearer caches when they come round again.
  static constexpr int kBatches = 50;

  Var Loss(ProgramBuilder& b, const std::string& dense_device) const {
    std::vector<Var> columns;
    for (int feature = 0; feature < features; ++feature) {
      const DeviceGuard guard(b, "cpu");
      const Var ids = b.Input(Cat("feature", feature), {-1, 1}, DType::kInt64, /*lod_level=*/1);
      const Var vectors = nn::Embedding(ids, rows, width, {.weight = {"table"}, .is_sparse = true});
      columns.push_back(ops::SequencePool(vectors, {.pooltype = "SUM"}));
    }
    const DeviceGuard guard(b, dense_device);
    columns.push_back(b.Input("dense", {-1, dense}));
    Var x = ops::Concat(columns, {.axis = 1});
    for (const int64_t size : layers) x = ops::Relu(nn::Linear(x, size));
    return ops::Mean(
        ops::SigmoidCrossEntropyWithLogits(nn::Linear(x, 1), b.Input("click", {-1, 1})));
  }

  // Up to four ids in a feature. Their ranks follow a power law, and are scattered over the table.
  TensorMap Draw(std::mt19937& random) const {
    std::discrete_distribution<int> length({3, 10, 4, 2, 1});
    std::uniform_real_distribution<double> uniform;
    TensorMap feeds;
    for (int feature = 0; feature < features; ++feature) {
      std::vector<std::vector<int64_t>> sequences(batch);
      for (std::vector<int64_t>& ids : sequences) {
        ids.resize(length(random));
        for (int64_t& id : ids) {
          const auto rank =
              static_cast<int64_t>(std::fmod(std::pow(1 - uniform(random), -5), rows));
          id = (rank * 7919 + feature * 38'461) % rows;
        }
      }
      feeds[Cat("feature", feature)] = Check(Tensor::FromSequences(sequences));
    }
    std::vector<float> features(batch * dense);
    std::vector<float> clicks(batch);
    for (float& feature : features) feature = std::normal_distribution<float>()(random);
    for (float& click : clicks) click = uniform(random) < 0.5 ? 0 : 1;
    feeds["dense"] = Check(Tensor::FromValues<float>({batch, dense}, features));
    feeds["click"] = Check(Tensor::FromValues<float>({batch, 1}, clicks));
    return feeds;
  }

  // With lazy Adam. Each step waits for its loss.
  double MillisecondsPerStep(const CompileOptions& options, const std::string& dense_device,
                             int steps) const {
    ProgramBuilder b;
    const Var loss = Loss(b, dense_device);
    optimizer::Minimize(loss, {.rule = optimizer::Adam{.lazy_mode = true}});
    const Plan plan = Check(Plan::Compile(Check(b.Build({loss})), options));
    Scope scope;
    Check(RunOnce(b.startup(), scope));
    std::mt19937 random(1);
    std::vector<TensorMap> batches(kBatches);
    for (TensorMap& feeds : batches) feeds = Draw(random);
    return MillisecondsPerCall(steps, [&] {
      for (int step = 0; step < steps; ++step) Check(plan.Run(scope, batches[step % kBatches]));
    });
  }

  int64_t rows = 1'000'000;
  int64_t batch = 512;
  int features = 26;
  int64_t width = 16;
  int64_t dense = 13;
  std::vector<int64_t> layers = {400, 400, 400};
};

}  // namespace lode
