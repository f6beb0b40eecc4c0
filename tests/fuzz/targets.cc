#include "tests/fuzz/targets.h"

#include <zlib.h>

#include <cstring>
#include <iostream>
#include <sstream>

#include "absl/cleanup/cleanup.h"
#include "executor/checkpoint.h"
#include "executor/plan.h"
#include "framework/base/check.h"
#include "framework/base/status.h"
#include "framework/data/dataset.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/model.h"
#include "framework/io/program_desc.h"
#include "ops/transforms/batching/batcher.h"
#include "tests/fuzz/exercise.h"
#include "tests/support/files.h"
#include "tests/support/fuzz_case.h"
#include "tests/support/random_program.h"
#include "tests/support/tensors.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/formats/npy.h"
#include "tools/cli/formats/text.h"
#include "tools/cli/requests.h"
#include "tools/serve/protocol.h"
#include "tools/serve/route.h"

namespace lode::test {
namespace {

namespace fs = std::filesystem;
using Inputs = std::vector<std::string>;

fs::path Fixture(const char* name) { return fs::path(LODE_TESTS_DIR) / "fixtures/0.1" / name; }

fs::path TempFile(const std::string& name) {
  static const TempFolder folder;
  return folder / name;
}

fs::path Written(const std::string& name, const std::string& bytes) {
  WriteWholeFile(TempFile(name), bytes);
  return TempFile(name);
}

void PrintEveryWay(const Tensor& tensor) {
  std::ostringstream out;
  cli::PrintElements(tensor, out);
  cli::JsonLine(out).Key("data").Elements(tensor);
}

Inputs SeedCases(ProgramFormat format) {
  std::vector<Program> programs = {Must(LoadProgram(Fixture("model"))),
                                   Must(LoadProgram(Fixture("run")))};
  for (int seed = 0; seed < 8; ++seed) {
    programs.push_back(WithGivenOps(MakeRandomProgram(seed, {"", "cpu"}).main,
                                    RandomProgramFeeds(seed, /*sequences=*/3)));
  }
  Inputs seeds;
  for (const Program& program : programs) seeds.push_back(Must(SerializeProgram(program, format)));
  return seeds;
}

bool RunProgram(const std::string& input) {
  absl::StatusOr<Program> program = ParseProgram(input, ProgramFormat::kBinary);
  return program.ok() && Exercise(*std::move(program));
}

// The loader tells the three formats apart by their content.
bool RunProgramFile(const std::string& input) {
  const cli::Flags flags = {.model = Written("program.pdmodel", input)};
  absl::StatusOr<Program> program = LoadProgram(flags.model);
  if (!program.ok()) return false;
  const absl::StatusOr<std::string> saved = SerializeProgram(*program, ProgramFormat::kBinary);
  if (saved.ok()) {
    const absl::Status reloaded = ParseProgram(*saved, ProgramFormat::kBinary).status();
    LODE_CHECK(reloaded.ok(), "what was saved does not load: ", reloaded);
  }
  const absl::Cleanup unmute = [shown = std::cout.rdbuf(nullptr)] { std::cout.rdbuf(shown); };
  cli::InspectCommand(flags).IgnoreError();
  cli::GraphCommand(flags).IgnoreError();
  return Exercise(*std::move(program));
}

// The weights of an inference model, and then those of a program that declares no sizes.
bool RunWeights(const std::string& input) {
  static const Program declared = Must(LoadProgram(Fixture("model")));
  static const fs::path prefix = Written("weights.pdmodel", "");
  Written("weights.pdiparams", input);
  Program loose = declared;
  for (auto& [name, var] : loose.blocks[0].vars) {
    for (int axis = 0; axis < var.shape.rank(); ++axis) var.shape[axis] = kUnknown;
  }
  const absl::StatusOr<TensorMap> weights = LoadWeights(prefix, loose);
  if (!weights.ok()) return false;
  Scope scope(*weights);
  const TensorMap feeds = {{"words", RandomIdSequences({2, 0, 1}, 9)}};
  return RunOnce(loose, scope, feeds, {.threads = 1, .limits = {.max_memory = 1 << 20}}).ok() &&
         LoadWeights(prefix, declared).ok();
}

constexpr char kDataFileTail[] = ".lodeckpt-f3b530da691b3196-0";
constexpr size_t kManifestHeader = internal::kCheckpointMagic.size() + 12;

// The input is a manifest. Its size and checksum are set right, or no change would get past them.
bool RunCheckpoint(const std::string& input) {
  static const fs::path data =
      Written(Cat("run", kDataFileTail), ReadWholeFile(Fixture("run").concat(kDataFileTail)));
  std::string sealed = input;
  if (sealed.size() >= kManifestHeader) {
    const auto size = static_cast<uint32_t>(sealed.size() - kManifestHeader);
    const uLong crc = crc32(0, reinterpret_cast<const Bytef*>(&sealed[kManifestHeader]), size);
    const uint32_t seal[] = {size, static_cast<uint32_t>(crc)};
    std::memcpy(&sealed[kManifestHeader - sizeof seal], seal, sizeof seal);
  }
  const fs::path path = Written("run.lodeckpt", sealed);
  const absl::StatusOr<Program> program = LoadProgram(path);
  if (!program.ok()) return false;
  Scope scope;
  LoadCheckpoint(path, *program, scope, {.weights_only = true, .rank = {1, 2}}).IgnoreError();
  return LoadCheckpoint(path, *program, scope).ok();
}

// The fixture, and the same with its program, whose parser has a target of its own, cut down.
Inputs SeedCheckpoints() {
  const std::string whole = ReadWholeFile(Fixture("run.lodeckpt"));
  Program program = Must(LoadProgram(Fixture("run")));
  const Scope scope(Must(LoadWeights(Fixture("run"), program)));
  program.blocks[0].ops.clear();
  program.feeds = program.fetches = {};
  std::erase_if(program.blocks[0].vars, [](const auto& var) { return !var.second.is_weight(); });
  LODE_CHECK(SaveCheckpoint(TempFile("slim"), program, scope, {{"note", "text"}}).ok());
  std::string slim = ReadWholeFile(TempFile("slim.lodeckpt"));
  constexpr size_t kGenerationField = 9;  // It comes first, and names the data file.
  return {whole, slim.replace(kManifestHeader, kGenerationField, whole, kManifestHeader,
                              kGenerationField)};
}

bool RunNpy(const std::string& input) {
  const absl::StatusOr<Tensor> tensor = cli::ReadNpy(Written("array.npy", input));
  if (!tensor.ok()) return false;
  for (const DType dtype : kAllDTypes) cli::ReadNpy(TempFile("array.npy"), dtype).IgnoreError();
  PrintEveryWay(*tensor);
  LODE_CHECK(cli::WriteNpy(TempFile("again.npy"), *tensor).ok());
  const Tensor again = Must(cli::ReadNpy(TempFile("again.npy")));
  LODE_CHECK(again.dtype() == tensor->dtype() && again.shape() == tensor->shape() &&
             std::memcmp(again.data(), tensor->data(), again.byte_size()) == 0);
  return true;
}

Inputs SeedArrays() {
  Inputs seeds;
  for (const DType dtype : kAllDTypes) {
    for (const Shape& shape : {Shape(), Shape{0, 2}, Shape{2, 3, 2}}) {
      LODE_CHECK(cli::WriteNpy(TempFile("seed.npy"), Converted(Iota(shape), dtype)).ok());
      seeds.push_back(ReadWholeFile(TempFile("seed.npy")));
    }
  }
  return seeds;
}

// The fixture's model, with an unused input of each dtype.
const Model& ModelForRequests() {
  static const Model model = [] {
    Model loaded = Must(LoadModel(Fixture("model")));
    for (const DType dtype : kAllDTypes) {
      const std::string& name = loaded.program.feeds.emplace_back(DTypeName(dtype));
      loaded.program.blocks[0].vars[name] = {
          .name = name, .dtype = dtype, .shape = {-1, 2}, .lod_level = IsFloating(dtype) ? 0 : 2};
    }
    return loaded;
  }();
  return model;
}

absl::Status Answer(cli::Requests& requests) {
  static const Plan plan = Must(
      Plan::Compile(ModelForRequests().program, {.threads = 1, .limits = {.max_memory = 1 << 20}}));
  static Scope scope(ModelForRequests().weights);
  std::ostringstream out;
  cli::JsonLine(out).Key("name").String(requests.Label());
  LODE_ASSIGN_OR_RETURN(const TensorMap feeds, requests.Feeds());
  for (const auto& [name, tensor] : feeds) PrintEveryWay(tensor);
  LODE_ASSIGN_OR_RETURN(const std::vector<Tensor> results, plan.Run(scope, feeds));
  LODE_RETURN_IF_ERROR(requests.AllowedError().status());
  return requests.Expected(results).status();
}

bool RunRequests(const std::string& input) {
  const cli::Flags flags = {.input = Written("requests.jsonl", input)};
  cli::Requests requests(flags, ModelForRequests().program);
  bool answered = true;
  while (requests.Next()) answered &= Answer(requests).ok();
  return answered && requests.status().ok();
}

// The JSON ends at the first NUL, and the bytes of binary tensors follow that.
bool RunServedRequest(const std::string& input) {
  static const Batcher batcher = Must(Batcher::For(ModelForRequests().program));
  static const Plan plan =
      Must(Plan::Compile(batcher.program(), {.threads = 1, .limits = {.max_memory = 1 << 20}}));
  static Scope scope(ModelForRequests().weights);
  static const serve::Interface model = [] {
    serve::Interface interface = {"model", ModelForRequests().program, plan.feeds()};
    interface.outputs = {*interface.program.FindVar(plan.fetches()[0])};
    interface.program.blocks[0].vars["text"] = {
        .name = "text", .dtype = DType::kInt64, .shape = {-1}, .input_kind = InputKind::kText};
    return interface;
  }();
  const size_t end = std::min(input.find('\0'), input.size());
  const std::string body = std::string(input).erase(end, 1);
  serve::Route::Of(input);
  absl::StatusOr<serve::Inference> inference = serve::ReadInferRequest(body, Cat(end), model);
  if (!inference.ok() && input.find("feeds") != input.npos)
    inference = serve::ReadRunRequest(body, model);
  const auto check_json = [](const serve::HttpReply& reply) {
    simdjson::dom::parser parser;
    const std::string json = reply.body.substr(0, reply.body.find('\n'));
    LODE_CHECK(parser.parse(json).error() == simdjson::SUCCESS, "the reply is not JSON: ", json);
  };
  if (!inference.ok()) {
    check_json(serve::ErrorReply(400, Cat(inference.status().message())));
    return false;
  }
  inference->feeds.erase("text");
  const auto run = [&](const TensorMap& feeds) { return plan.Run(scope, feeds); };
  const absl::StatusOr<std::vector<Tensor>> alone = run(inference->feeds);
  const TensorMap other = {{"words", RandomIdSequences({2, 0, 1}, 9)}};
  const auto joined = batcher.Run({other, inference->feeds, other}, run);
  LODE_CHECK(joined[0].ok() && joined[2].ok(), "another request has failed");
  if (!alone.ok() || !joined[1].ok()) return false;
  LODE_CHECK(static_cast<bool>(Near(joined[1]->at(0), alone->at(0))), "joining changed a result");
  check_json(serve::InferReply(model, inference->wanted, *alone));
  check_json(serve::RunReply(model, *alone));
  return true;
}

Inputs SeedServedRequests() {
  using std::string_literals::operator""s;
  return {R"({"feeds": {"words": [[1, 2], [], [3]]}})",
          R"({"id": "a", "parameters": {"timeout": 9}, "inputs": [
  {"name": "words", "datatype": "INT64", "shape": [3, 1], "data": [[1], [2], [3]]},
  {"name": "words.lod", "datatype": "INT32", "shape": [3], "data": [0, 1, 3]},
  {"name": "int8", "datatype": "INT8", "shape": [1, 2], "data": [-1, 2]},
  {"name": "int8.lod", "datatype": "INT64", "shape": [5], "data": [0, 2, 0, 0, 1]}]})",
          R"({"parameters": {"binary_data_output": true}, "inputs": [
  {"name": "words", "datatype": "INT64", "shape": [1], "parameters": {"binary_data_size": 8}},
  {"name": "text", "datatype": "BYTES", "shape": [1], "parameters": {"binary_data_size": 6}},
  {"name": "words.lod", "datatype": "INT64", "shape": [2], "data": [0, 1]}], "outputs": [{"name": ")" +
              ModelForRequests().program.fetches[0] +
              R"(", "parameters": {"binary_data": true}}]})" + "\0\2\0\0\0\0\0\0\0\2\0\0\0ab"s};
}

bool RunDataFile(const std::string& input) {
  const std::vector<VarDesc> inputs = {
      {.name = "x", .shape = {-1, 2}},
      {.name = "ids", .dtype = DType::kInt64, .shape = {-1, 1}, .lod_level = 1},
      {.name = "user", .dtype = DType::kInt64, .shape = {-1}, .input_kind = InputKind::kText}};
  const data::RowSpec spec =
      Must(data::MakeRowSpec({.missing = "0"}, inputs, {"x", "ids", "user"}));
  const auto dataset = data::Dataset::Open({Written("rows", input)}, spec,
                                           {.size = 2, .shuffle = true, .serves = true});
  if (!dataset.ok()) return false;
  bool accepted = true;
  data::Pass pass(*dataset);
  while (const std::optional<data::Batch> batch = pass.Next()) {
    accepted &= batch->feeds.ok();
    for (const auto& [name, tensor] : batch->feeds.value_or(TensorMap())) PrintEveryWay(tensor);
  }
  return accepted;
}

Inputs SeedDataFiles() {
  return {"Title\r\nx,ids,user\r\n1 2.5,3 4,\"a,\n\"\"b\"\r\n,,c\r\n",
          "user\tx\tids\na\t1e3 NA\t7\n", "2 1 2 2 3 4 1 a\n2 0 0 0 1 b\n",
          "x:1 x:2 ids:3 user:a\n"};
}

constexpr FuzzTarget kTargets[] = {
    {"programs", RunProgram, [] { return SeedCases(ProgramFormat::kBinary); }, true},
    {"binary_program", RunProgramFile, [] { return SeedCases(ProgramFormat::kBinary); }},
    {"text_program", RunProgramFile, [] { return SeedCases(ProgramFormat::kText); }},
    {"json_program", RunProgramFile,
     []() -> Inputs { return {ReadWholeFile(LODE_TESTS_DIR "/fuzz/loop.json")}; }},
    {"weights", RunWeights, []() -> Inputs { return {ReadWholeFile(Fixture("model.pdiparams"))}; }},
    {"checkpoint", RunCheckpoint, SeedCheckpoints},
    {"npy", RunNpy, SeedArrays},
    {"requests", RunRequests, []() -> Inputs { return {ReadWholeFile(Fixture("cases.jsonl"))}; }},
    {"served_request", RunServedRequest, SeedServedRequests},
    {"data_file", RunDataFile, SeedDataFiles},
};

}  // namespace

std::vector<std::string> FuzzTarget::KeptInputs() const {
  std::vector<fs::path> files;
  std::error_code none_kept;
  for (const fs::directory_entry& file :
       fs::directory_iterator(fs::path(LODE_TESTS_DIR) / "fuzz/inputs" / name, none_kept)) {
    files.push_back(file);
  }
  std::ranges::sort(files);
  Inputs inputs;
  for (const fs::path& file : files) inputs.push_back(ReadWholeFile(file));
  return inputs;
}

absl::Span<const FuzzTarget> FuzzTargets() { return kTargets; }

}  // namespace lode::test

// In place of the one beside the CLI's `main`, which is not linked.
void lode::cli::PrintError(const absl::Status& /*error*/) {}
