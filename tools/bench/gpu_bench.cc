// gpu_bench [--small] WHAT: times something on the GPU, and prints the time, with the sizes for a
// peer to copy, as JSON. WHAT is one of:
//   probe                 one product and one kernel, untimed
//   upload                feeds, against a bare copy
//   split                 a host table with dense layers on the GPU
//   click, cnn, gru       a training step of the click model, a conv net or a tagger
//   tagger MODEL          a model that takes sequences of ids
//   image MODEL SHAPE DIR a model that takes a tensor of a shape such as 1,3,48,320. DIR gets its
//   ops,
//                         weights, feed and result, for a peer to compute the same.

#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "click_model.h"
#include "framework/base/status.h"
#include "framework/device/backend.h"
#include "lode/lode.h"
#include "timing.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/formats/npy.h"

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

std::vector<int64_t> SentenceLengths(int64_t batch, std::mt19937& random) {
  std::vector<int64_t> lengths(batch);
  for (int64_t& length : lengths) length = static_cast<int64_t>(5 + random() % 56);
  return lengths;
}

Tensor RandomValues(const Shape& shape, std::mt19937& random) {
  std::vector<float> values(shape.numel());
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return Check(Tensor::FromValues<float>(shape, values));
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
  const std::vector<int64_t> lengths = SentenceLengths(batch, random);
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

// Of a classifier, with Adam. Each step takes its batch from the host and waits for its loss.
double TimeTraining(ProgramBuilder& b, const Var& logits, const Var& labels, const TensorMap& feeds,
                    int steps) {
  const Var loss = ops::Mean(ops::SoftmaxWithCrossEntropy(logits, labels).loss);
  optimizer::Minimize(loss, {.rule = optimizer::Adam{}});
  const Plan plan = Check(Plan::Compile(Check(b.Build({loss})), {.place = CUDAPlace(0)}));
  Scope scope;
  Check(RunOnce(b.startup(), scope));
  return MillisecondsPerCall(steps, [&] {
    for (int step = 0; step < steps; ++step) Check(plan.Run(scope, feeds));
  });
}

std::string TimeCnnTraining(int64_t batch, const std::vector<int64_t>& channels, int steps) {
  constexpr int64_t kSide = 32;
  constexpr int64_t kClasses = 10;
  ProgramBuilder b;
  Var x = b.Input("image", {-1, 3, kSide, kSide});
  for (const int64_t count : channels) {
    x = ops::Relu(
        nn::BatchNorm(nn::Conv2d(x, count, {3}, {.paddings = {1, 1}, .use_bias = false})));
    x = ops::Pool2d(x, {.ksize = {2, 2}, .strides = {2, 2}});
  }
  const int64_t side = kSide >> channels.size();
  const Var logits = nn::Linear(ops::Reshape(x, {-1, channels.back() * side * side}), kClasses);
  std::mt19937 random(1);
  TensorMap feeds = {{"image", RandomValues({batch, 3, kSide, kSide}, random)},
                     {"label", RandomIds({batch}, kClasses, random)}};
  Check(feeds["label"].SetLoD({}));
  const Var labels = b.Input("label", {-1, 1}, DType::kInt64);
  return Cat(R"({"ms": )", TimeTraining(b, logits, labels, feeds, steps), R"(, "batch": )", batch,
             R"(, "side": )", kSide, R"(, "classes": )", kClasses, R"(, "channels": [)",
             absl::StrJoin(channels, ", "), "]}");
}

std::string TimeGruTraining(int64_t batch, int64_t words, int64_t width, int steps) {
  constexpr int64_t kTags = 4;
  ProgramBuilder b;
  const Var rows =
      nn::Embedding(b.Input("words", {-1, 1}, DType::kInt64, /*lod_level=*/1), words, width);
  const Var states =
      ops::Concat({nn::DynamicGru(nn::Linear(rows, 3 * width), width),
                   nn::DynamicGru(nn::Linear(rows, 3 * width), width, {.is_reverse = true})},
                  {.axis = 1});
  std::mt19937 random(1);
  const std::vector<int64_t> lengths = SentenceLengths(batch, random);
  const TensorMap feeds = {{"words", RandomIds(lengths, words, random)},
                           {"tags", RandomIds(lengths, kTags, random)}};
  const Var tags = b.Input("tags", {-1, 1}, DType::kInt64, /*lod_level=*/1);
  return Cat(R"({"ms": )", TimeTraining(b, nn::Linear(states, kTags), tags, feeds, steps),
             R"(, "words": )", words, R"(, "width": )", width, R"(, "tags": )", kTags,
             R"(, "lengths": [)", absl::StrJoin(lengths, ", "), "]}");
}

// A line of JSON for each op, in which every attribute is a list.
void WriteOps(const std::filesystem::path& path, const Program& program) {
  std::ofstream file(path);
  for (const OpDesc& op : program.blocks[0].ops) {
    cli::JsonLine line(file);
    line.Key("type").String(op.type);
    for (const SlotMap* slots : {&op.inputs, &op.outputs}) {
      line.Key(slots == &op.inputs ? "inputs" : "outputs").BeginObject();
      for (const auto& [slot, names] : *slots) line.Key(slot).Strings(names);
      line.End();
    }
    line.Key("attrs").BeginObject();
    for (const auto& [name, attribute] : op.attrs) {
      line.Key(name).BeginList();
      for (const int64_t value : attribute.ints) line.Integer(value);
      for (const double value : attribute.floats) line.Real(value);
      for (const std::string& value : attribute.strings) line.String(value);
      line.End();
    }
    line.End();
  }
  if (!file.flush()) Check(Invalid("cannot write ", path.string()));
}

std::string TimeImageModel(const std::string& path, const std::string& sizes,
                           const std::filesystem::path& for_peer, int calls) {
  std::vector<int64_t> shape;
  for (const absl::string_view size : absl::StrSplit(sizes, ',')) {
    if (!absl::SimpleAtoi(size, &shape.emplace_back()) || shape.back() < 1) {
      Check(Invalid("'", sizes, "' is not a shape such as 1,3,48,320"));
    }
  }
  const Model model = Check(LoadModel(path));
  Scope scope(model.weights);
  std::mt19937 random(1);
  TensorMap values = {{model.program.feeds.at(0), RandomValues(Shape(shape), random)}};
  const double time = TimePipelined(model.program, scope, values, calls);

  const std::string& fetch = model.program.fetches.at(0);
  const Tensor result = Check(RunOnce(model.program, scope, values, {.place = CUDAPlace(0)}))[0];
  values[fetch] = result;
  values.insert(model.weights.begin(), model.weights.end());
  std::filesystem::create_directories(for_peer);
  for (const auto& [name, value] : values) Check(cli::WriteNpy(for_peer / (name + ".npy"), value));
  WriteOps(for_peer / "ops.jsonl", model.program);
  return Cat(R"({"ms": )", time, R"(, "shape": [)", sizes, R"(], "feed": ")",
             model.program.feeds[0], R"(", "fetch": ")", fetch, R"("})");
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

std::string Time(const std::vector<std::string>& what, bool small, int calls) {
  const auto is = [&](const char* name, size_t arguments = 0) {
    return what.size() == 1 + arguments && what[0] == name;
  };
  if (is("probe")) return "{}";
  if (is("upload")) return TimeUploads(small ? 1 << 16 : 1 << 24, calls);
  if (is("split")) return TimeSplitModel(small ? 1000 : 4'000'000, small ? 4 : 4096, calls);
  if (is("click")) {
    const ClickModel small_click = {.rows = 1000, .batch = 4, .features = 3, .layers = {8, 8}};
    return TimeClickTraining(small ? small_click : ClickModel(), calls);
  }
  if (is("cnn")) {
    return small ? TimeCnnTraining(2, {4, 4}, calls)
                 : TimeCnnTraining(128, {32, 64, 128, 256}, calls);
  }
  if (is("gru")) {
    return small ? TimeGruTraining(2, 100, 8, calls) : TimeGruTraining(256, 8224, 96, calls);
  }
  if (is("tagger", 1)) return TimeTagger(what[1], small ? 2 : 256, calls);
  if (!is("image", 3)) {
    Check(
        Invalid("give one of: probe, upload, split, click, cnn, gru, tagger MODEL, "
                "image MODEL SHAPE DIR"));
  }
  return TimeImageModel(what[1], what[2], what[3], calls);
}

}  // namespace
}  // namespace lode

int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool small = std::erase(arguments, "--small") > 0;
  const int calls = small ? 1 : 100;
  lode::Probe();
  const std::string figures = lode::Time(arguments, small, calls);
  std::cout << R"({"calls": )" << calls << R"(, "figures": )" << figures << "}\n";
  return 0;
}
