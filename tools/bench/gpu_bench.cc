// gpu_bench [--probe | --small] [TAGGER]: times uploads, a model split between host and GPU, a
// training step of the click model, and a sequence tagger that takes ids. Prints the times, and the
// sizes for a peer to copy, as JSON.

#include <deque>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "click_model.h"
#include "framework/base/status.h"
#include "framework/device/backend.h"
#include "lode/lode.h"
#include "timing.h"

namespace lode {
namespace {

double TimePipelined(const Program& program, Scope& scope, const TensorMap& feeds, int calls) {
  constexpr size_t kInFlight = 3;
  const Plan plan = Check(Plan::Compile(program, {.place = CUDAPlace(0), .strict = true}));
  return MillisecondsPerCall(calls, [&] {
    std::deque<PendingRun> runs;
    for (int started = 0; started < calls || !runs.empty();) {
      if (started < calls && runs.size() < kInFlight) {
        runs.push_back(plan.Start(scope, feeds));
        ++started;
      } else {
        Check(runs.front().Finish());
        runs.pop_front();
      }
    }
  });
}

Tensor RandomIds(const std::vector<int64_t>& lengths, int64_t limit, std::mt19937& random) {
  std::vector<std::vector<int64_t>> sequences;
  for (const int64_t length : lengths) {
    for (int64_t& id : sequences.emplace_back(length)) id = static_cast<int64_t>(random() % limit);
  }
  return Check(Tensor::FromSequences(sequences));
}

std::string TimeUploads(int64_t count, int calls) {
  const Tensor plain = Check(Tensor::FromValues<float>({count}, std::vector<float>(count, 1)));
  const Tensor pinned = Check(plain.To(CUDAPinnedPlace()));
  Tensor on_gpu = Check(plain.NewEmpty({count}, {CUDAPlace(0)}));
  const auto stream = Check(Check(GpuBackend(0))->NewStream(0));
  const double bare = MillisecondsPerCall(calls, [&] {
    for (int i = 0; i < calls; ++i) {
      Check(stream->Copy(on_gpu.mutable_data(), pinned.data(), pinned.byte_size()));
    }
    Check(stream->Synchronize());
  });

  ProgramBuilder b;
  const Program first_element = Check(b.Build({ops::Slice(b.Input("x", {-1}), {0}, {0}, {1})}));
  Scope scope;
  const double megabytes = static_cast<double>(plain.byte_size()) / 1e6;
  return Cat(R"({"bare_gb_per_s": )", megabytes / bare, R"(, "staged_gb_per_s": )",
             megabytes / TimePipelined(first_element, scope, {{"x", plain}}, calls),
             R"(, "pinned_gb_per_s": )",
             megabytes / TimePipelined(first_element, scope, {{"x", pinned}}, calls), "}");
}

std::string TimeSplitModel(int64_t rows, int64_t batch, int calls) {
  constexpr int kFeatures = 26;
  constexpr int kWidth = 32;
  constexpr int kIdsEach = 2;
  const std::vector<int64_t> layers = {512, 256, 1};
  ProgramBuilder b;
  std::mt19937 random(1);
  TensorMap feeds;
  std::vector<Var> pooled;
  for (int feature = 0; feature < kFeatures; ++feature) {
    const DeviceGuard guard(b, "cpu");
    const Var ids = b.Input(Cat("feature", feature), {-1, 1}, DType::kInt64, /*lod_level=*/1);
    feeds[ids.name()] = RandomIds(std::vector<int64_t>(batch, kIdsEach), rows, random);
    const Var embedded = nn::Embedding(ids, rows, kWidth, {.weight = {"table"}});
    pooled.push_back(ops::SequencePool(embedded, {.pooltype = "SUM"}));
  }
  Var x = ops::Concat(pooled, {.axis = 1});
  for (const int64_t width : layers) x = ops::Relu(nn::Linear(x, width));
  const Program program = Check(b.Build({x}));
  Scope scope;
  Check(RunOnce(b.startup(), scope));
  return Cat(R"({"ms": )", TimePipelined(program, scope, feeds, calls), R"(, "rows": )", rows,
             R"(, "batch": )", batch, R"(, "features": )", kFeatures, R"(, "width": )", kWidth,
             R"(, "ids_each": )", kIdsEach, R"(, "layers": [)", absl::StrJoin(layers, ", "), "]}");
}

std::string TimeTagger(const std::string& path, int64_t batch, int calls) {
  const Model model = Check(LoadModel(path));
  std::mt19937 random(1);
  std::vector<int64_t> lengths(batch);
  for (int64_t& length : lengths) length = static_cast<int64_t>(5 + random() % 56);
  Scope scope(model.weights);
  const TensorMap feeds = {{model.program.feeds.at(0), RandomIds(lengths, 1000, random)}};
  return Cat(R"({"ms": )", TimePipelined(model.program, scope, feeds, calls), R"(, "lengths": [)",
             absl::StrJoin(lengths, ", "), "]}");
}

std::string TimeClickTraining(const ClickModel& model, int calls) {
  return Cat(R"({"ms": )", model.MillisecondsPerStep({.strict = true}, "gpu", calls),
             R"(, "rows": )", model.rows, R"(, "batch": )", model.batch, R"(, "features": )",
             model.features, R"(, "width": )", model.width, R"(, "dense": )", model.dense,
             R"(, "batches": )", ClickModel::kBatches, R"(, "layers": [)",
             absl::StrJoin(model.layers, ", "), "]}");
}

// Loads the plug-in and cuBLAS, and runs a kernel of each.
void Probe() {
  ProgramBuilder b;
  const Var x = b.Input("x", {1, 1});
  const Program program = Check(b.Build({ops::Abs(ops::Matmul(x, x))}));
  Scope scope;
  const TensorMap feeds = {{"x", Check(Tensor::FromValues<float>({1, 1}, {3}))}};
  const float got =
      Check(RunOnce(program, scope, feeds, {.place = CUDAPlace(0)}))[0].values<float>()[0];
  if (got != 9) Check(absl::InternalError(Cat("the GPU made 3 times 3 into ", got)));
}

}  // namespace
}  // namespace lode

int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  lode::Probe();
  if (std::erase(arguments, "--probe") > 0) return 0;
  const bool small = std::erase(arguments, "--small") > 0;
  const int calls = small ? 2 : 100;
  std::cout << R"({"calls": )" << calls;
  std::cout << ",\n \"upload\": " << lode::TimeUploads(small ? 1 << 16 : 1 << 24, calls);
  std::cout << ",\n \"split\": "
            << lode::TimeSplitModel(small ? 1000 : 4'000'000, small ? 4 : 4096, calls);
  const lode::ClickModel small_click = {.rows = 1000, .batch = 4, .features = 3, .layers = {8, 8}};
  std::cout << ",\n \"click\": "
            << lode::TimeClickTraining(small ? small_click : lode::ClickModel(), calls);
  if (!arguments.empty()) {
    std::cout << ",\n \"tagger\": " << lode::TimeTagger(arguments[0], small ? 2 : 256, calls);
  }
  std::cout << "}\n";
  return 0;
}
