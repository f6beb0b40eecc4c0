#include "tests/tools/cli_test.h"

namespace lode::test {
namespace {

using CliCommands = CliTest;
using testing::ContainsRegex;

TEST_F(CliCommands, CheckComparesAsRequestsSay) {
  const std::string model = EchoModel(DType::kFloat32, {-1}, 1);
  const auto check = [&](const std::string& rest) {
    return Lode({"check", model, "--input", "-"},
                R"({"feeds": {"x": [[100, "NaN"]]})" + rest + "}");
  };
  EXPECT_TRUE(Ended(check(R"(, "expect": [[[100.009, "NaN"]]])"), 0, "1 of 1 request passed"));
  EXPECT_TRUE(Ended(check(R"(, "expect": [[[100.5, "NaN"]]])"), 1,
                    "line 1: output 'x': 1 of 2 values differ; at [0] got 100, expected 100.5"));
  EXPECT_TRUE(Ended(check(R"(, "expect": [[[100.5, "NaN"]]], "atol": 0.5)"), 0));
  EXPECT_TRUE(Ended(check(R"(, "expect": [[[100.009, "NaN"]]], "rtol": 0)"), 1));
  EXPECT_TRUE(Ended(check(R"(, "expect": [[[100, 0]]], "atol": 1e9)"), 1, "got nan"));
  EXPECT_TRUE(Ended(check(R"(, "expect": [[["Infinity", "NaN"]]])"), 1, "expected inf"));
  const std::string flat = R"(, "expect": [{"shape": [2], "data": [100, "NaN"])";
  EXPECT_TRUE(Ended(check(flat + "}]"), 0));
  EXPECT_TRUE(Ended(check(flat + R"(, "lod": []}])"), 1, "got float32 [2] lod [[0, 2]]"));
  EXPECT_TRUE(Ended(check(flat + R"(, "dtype": "float64"}])"), 1, "expected float64"));
  EXPECT_TRUE(Ended(check(flat + R"(}], "atol": "wide")"), 1, "\"atol\""));
  EXPECT_TRUE(Ended(check(R"(, "expect": [])"), 1, "has 0 tensors"));
  EXPECT_TRUE(Ended(check(""), 1, "no list \"expect\""));
  EXPECT_TRUE(Ended(Lode({"check", model, "--input", "-"}, "\n"), 1, "nothing was checked"));
}

TEST_F(CliCommands, CheckWantsEqualIntegersAndGoesOnAfterAFailure) {
  const Outcome outcome = Lode(
      {"check", EchoModel(DType::kInt64, {}), "--input", "-", "--json"},
      R"({"name": "near", "feeds": {"x": 9007199254740993}, "expect": [9007199254740992], "atol": 9})"
      "\n"
      R"({"name": "same", "feeds": {"x": 1}, "expect": [1]})");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.lines(),
              testing::ElementsAre(ContainsRegex("\"passed\": false.*got 9007199254740993"),
                                   R"({"name": "same", "passed": true})"));
}

// With no tolerance, the tuned tanh's rounding stands in for a faulty kernel.
TEST_F(CliCommands, CheckAgainstReferenceNamesTheFusedKernelThatDiffers) {
  ProgramBuilder builder;
  const auto weight = [&](const Tensor& values) {
    return builder.Parameter(values.shape(), DType::kFloat32,
                             {.initializer = Initializer::Values(values)});
  };
  const Var x = ops::Relu(builder.Input("x", {-1, 1}));
  const Var sum =
      ops::ElementwiseAdd(ops::Matmul(x, weight(Random({1, 256}))), weight(Random({256}, 1)));
  const std::string model =
      Save(builder, {ops::Exp(ops::Concat({ops::Tanh(sum), x}, {.axis = 1}))});
  const Arguments command = {"check", model, "--input", "-", "--against-reference"};
  EXPECT_TRUE(Ended(Lode(command, R"({"feeds": {"x": [[1], [2]]}})"), 0, "1 of 1"));
  const Outcome exact = Lode(command, R"({"feeds": {"x": [[1], [2]]}, "atol": 0, "rtol": 0})");
  EXPECT_TRUE(Ended(exact, 1, "first differ at op 3, tanh"));
  EXPECT_TRUE(
      Ended(exact, 1, "on cpu, which fuses matmul_v2 + elementwise_add + tanh): 'tanh_0.tmp_0'"));
}

TEST_F(CliCommands, Bf16ShowsInThePlanAndLoosensTheCheck) {
  ProgramBuilder builder;
  const auto weight = [&](const Shape& shape) {
    return builder.Parameter(shape, DType::kFloat32,
                             {.initializer = Initializer::Values(Random(shape))});
  };
  const Var x = builder.Input("x", {-1, 1}, DType::kFloat32);
  const std::string model =
      Save(builder, {ops::Matmul(ops::Matmul(x, weight({1, 32})), weight({32, 32}))});
  EXPECT_TRUE(Ended(Lode({"plan", model, "--precision", "fp8"}), 2, "use one of fp32, bf16, int8"));
  const Outcome plan = Lode({"plan", model, "--precision", "bf16"});
  if (Ended(plan, 0, "runs in fp32")) GTEST_SKIP() << "this CPU has no bfloat16 products";
  EXPECT_TRUE(Ended(plan, 0, "[cpu: default, in bf16]"));
  const Arguments check = {"check",       model, "--input", "-", "--against-reference",
                           "--precision", "bf16"};
  EXPECT_TRUE(Ended(Lode(check, R"({"feeds": {"x": [[1]]}})"), 0, "1 of 1"));
  EXPECT_TRUE(Ended(Lode(check, R"({"feeds": {"x": [[1]]}, "rms": 1e-5})"), 1, "values differ"));
}

TEST_F(CliCommands, Int8ReportsItsErrorsAndKeepsChosenLayers) {
  ProgramBuilder builder;
  Var x = builder.Input("x", {-1, 1}, DType::kFloat32);
  for (const auto& [name, rows] : {std::pair("spread", 1), {"first", 64}, {"second", 64}}) {
    const Shape shape = {rows, 64};
    x = ops::Matmul(
        x, builder.Parameter(shape, DType::kFloat32,
                             {.name = name, .initializer = Initializer::Values(Random(shape))}));
  }
  const std::string model = Save(builder, {x});
  const Outcome plan = Lode({"plan", model, "--precision", "int8"});
  if (Ended(plan, 0, "runs in fp32")) GTEST_SKIP() << "this CPU has no int8 kernels";
  EXPECT_TRUE(Ended(plan, 0, "[cpu: default, in int8]"));
  Arguments check = {"check", model, "--input", "-", "--against-reference", "--precision", "int8"};
  const std::string request = R"({"feeds": {"x": [[1]]}})";
  const Outcome both = Lode(check, request);
  for (const char* part :
       {"%  matmul_v2_2.tmp_0\n", "Of 2 layers in int8", "%  first\n", "%  second\n"})
    EXPECT_TRUE(Ended(both, 0, part));
  check.insert(check.end(), {"--keep-fp32", "fir*", "--json"});
  const Outcome one = Lode(check, request);
  EXPECT_TRUE(Ended(one, 0, R"("passed": true, "rms": [0.0)"));
  EXPECT_TRUE(Ended(one, 0, R"("layers": [{"weight": "second", "rms": 0.0)"));
}

TEST_F(CliCommands, InspectListsInputsOutputsOpsAndSizes) {
  const std::string model = TableModel("gpu");
  const Outcome text = Lode({"inspect", model});
  for (const char* part :
       {"ids  int64 [-1] lod_level 1", "2 ops, 1 guarded gpu", "1  scale\n", "10 values in 40 B"}) {
    EXPECT_TRUE(Ended(text, 0, part));
  }
  const Outcome json = Lode({"inspect", model, "--json"});
  EXPECT_TRUE(Ended(
      json, 0, R"("inputs": [{"name": "ids", "dtype": "int64", "shape": [-1], "lod_level": 1}])"));
  EXPECT_TRUE(Ended(
      json, 0, R"("missing_ops": [], "guards": {"gpu": 1}, "parameters": 10, "weight_bytes": 40)"));
  const std::string foreign = File("f.pbtxt", "blocks { ops { type: 'teleport' } }");
  EXPECT_TRUE(Ended(Lode({"inspect", foreign}), 0, "teleport  (Lode lacks it)"));
  EXPECT_TRUE(Ended(Lode({"run", foreign}), 1, "lacks: teleport"));
}

TEST_F(CliCommands, PlanShowsPlacesAndCopiesForAssumedGpus) {
  const std::string model = TableModel();
  const Outcome plan = Lode({"plan", model, "--json", "--place", "gpu:5", "--assume-gpus", "6",
                             "--guard", "lookup*=cpu", "--feed", "ids=[[1, 2, 3]]"});
  ASSERT_TRUE(Ended(plan, 0));
  EXPECT_THAT(
      plan.out,
      ContainsRegex(
          R"("kind": "launch", "ops": \["lookup_table_v2"\][^}]*"place": "cpu", "reason": ")"));
  EXPECT_THAT(
      plan.out,
      ContainsRegex(
          R"("kind": "copy", "value": "lookup_table_v2_0.tmp_0"[^}]*"from": "pinned", "to": "gpu:5", "bytes": [1-9])"));
  EXPECT_THAT(
      plan.out,
      ContainsRegex(R"("ops": \["scale"\][^}]*"place": "gpu:5"[^}]*"stream": "gpu:5 compute")"));
  EXPECT_THAT(plan.out, ContainsRegex(R"("peak_bytes": \{[^}]*"gpu:5": [1-9])"));
  EXPECT_TRUE(Ended(Lode({"plan", model}), 0, "scale"));
  EXPECT_TRUE(Ended(Lode({"plan", TableModel("gpu"), "--assume-gpus", "0", "--strict"}), 1));
}

TEST_F(CliCommands, BenchTimesAllButTheFirstRun) {
  const std::string model = TableModel();
  const std::string request = "{\"feeds\": {\"ids\": [[1]]}}\n";
  const Arguments command = {"bench", model, "--input", "-", "--json", "--threads", "1"};
  const Outcome outcome = Lode(command, request + request + request);
  EXPECT_TRUE(Ended(outcome, 0, "\"runs\": 2}"));
  for (const char* key : {"load_ms", "first_ms", "mean_ms", "p99_ms", "peak_mb"}) {
    EXPECT_THAT(outcome.out, ContainsRegex(Cat('"', key, "\": [0.]*[1-9]")));
  }
  EXPECT_TRUE(Ended(Lode({"bench", model, "--feed", "ids=[[1]]", "--repeat", "5"}), 0, "4 runs"));
  EXPECT_TRUE(Ended(Lode(command, request), 0, "mean_ms"));
  EXPECT_TRUE(Ended(Lode(command, request + "{\n" + request), 1, "\"runs\": 1}"));
  EXPECT_TRUE(Ended(Lode(command, ""), 1, "nothing to measure"));
}

TEST_F(CliCommands, BenchProfilesAndTracesEachStep) {
  ProgramBuilder b;
  const Var product = ops::Matmul(b.Input("x", {-1, 3}), b.Parameter({3, 5}));
  Program program = Must(b.Build({ops::Softmax(product)}));
  const std::string name = "a\"b\x1b";
  program.blocks[0].vars[name] = {.name = name, .shape = {-1, 5}};
  program.blocks[0].ops.back().outputs["Out"] = program.fetches = {name};
  const std::string model = folder_ / "odd";
  EXPECT_OK(SaveModel(model, program, {{"param_0", Iota({3, 5})}}));
  Arguments command = {"bench",    model, "--feed",   "x=[[1,2,3],[4,5,6]]",
                       "--repeat", "3",   "--profile"};
  EXPECT_TRUE(Ended(Lode(command), 0, R"(softmax -> a\"b\x1b [2, 5])"));

  command.insert(command.end(), {"--json", "--trace", folder_ / "trace.json"});
  const Outcome outcome = Lode(command);
  EXPECT_TRUE(Ended(outcome, 0, R"("flops": 60.0,)"));
  EXPECT_TRUE(Ended(outcome, 0, R"("flops": 0.0, "bytes": 80.0,)"));
  const std::string trace = ReadWholeFile(folder_ / "trace.json");
  EXPECT_THAT(trace, testing::HasSubstr(R"({"name": "softmax", "ph": "X")"));
  EXPECT_THAT(trace, testing::HasSubstr(R"("output": "a\"b\u001b")"));
  EXPECT_THAT(trace, testing::HasSubstr(R"({"name": "thread 0"})"));
}

TEST_F(CliCommands, GraphShowsPlacesCopiesAndLoDLevels) {
  const Outcome outcome =
      Lode({"graph", TableModel("gpu"), "--assume-gpus", "1", "--feed", "ids=[[1,2],[3]]"});
  EXPECT_TRUE(Ended(outcome, 0, R"(label="lookup_table_v2\ncpu" fillcolor="#cfe2ff")"));
  EXPECT_TRUE(Ended(outcome, 0, R"(label="scale\ngpu:0" fillcolor="#b7e4c7")"));
  EXPECT_TRUE(Ended(outcome, 0, R"(n0 -> n1 [label=" [3, 2] lod 1\n copy cpu → gpu:0\n 24 B")"));
}

TEST_F(CliCommands, GraphFoldsRepeatsAndKeepsNamesAsText) {
  ProgramBuilder b;
  std::vector<Var> parts(30);
  for (int i = 0; i < 30; ++i) {
    parts[i] = ops::Softmax(ops::Exp(b.Input(Cat("<a>\"]&\n", i + 10), {2})));
  }
  const std::string model = Save(b, {ops::Concat(parts)});
  const Outcome outcome = Lode({"graph", model});
  EXPECT_TRUE(Ended(outcome, 0, "× 30"));
  EXPECT_TRUE(Ended(outcome, 0, R"(label="<a>\"]&amp;\\x0a10 and 29 more")"));
  EXPECT_LT(outcome.lines().size(), 20U);

  const Outcome drawn = Lode({"graph", model, "--out", folder_ / "plan.svg"});
  if (Ended(drawn, 1, "dot: not found")) GTEST_SKIP() << "Graphviz is not installed";
  EXPECT_TRUE(Ended(drawn, 0));
  EXPECT_THAT(ReadWholeFile(folder_ / "plan.svg"), testing::HasSubstr("&lt;a&gt;&quot;]&amp;"));
}

TEST_F(CliCommands, LimitsAreFlags) {
  ProgramBuilder b;
  const std::string model = Save(b, {ops::Mean(ops::Tile(b.Input("x", {1}), {1'000'000}))});
  const auto run = [&](const char* flag, const char* value) {
    return Lode({"run", model, "--feed", "x=[2]", flag, value});
  };
  EXPECT_TRUE(Ended(run("--max-memory", "1MB"), 1, "its limit is 1000000"));
  EXPECT_TRUE(Ended(run("--max-memory", "1GB"), 0));
  EXPECT_TRUE(Ended(run("--timeout", "1e-9"), 1, "deadline"));
  EXPECT_TRUE(Ended(run("--timeout", "600"), 0));
  EXPECT_TRUE(Ended(run("--max-trips", "-1"), 2, "above 0"));
  EXPECT_TRUE(Ended(run("--max-memory", "much"), 2));
}

TEST_F(CliCommands, ConvertGoesToTextAndBack) {
  const std::string model = TableModel("gpu:1");
  EXPECT_TRUE(Ended(Lode({"convert", model, folder_ / "text/m.pbtxt"}), 0, "text/m.pdiparams"));
  EXPECT_THAT(ReadWholeFile(folder_ / "text/m.pbtxt"), testing::HasSubstr("s: \"gpu:1\""));
  EXPECT_TRUE(Ended(Lode({"convert", folder_ / "text", folder_ / "back/"}), 0));
  EXPECT_TRUE(Ended(Lode({"run", folder_ / "back/inference.pdmodel", "--feed", "ids=[[4]]"}), 0,
                    "[[16, 18]]"));
  std::filesystem::remove(model + ".pdiparams");
  EXPECT_TRUE(Ended(Lode({"convert", model, folder_ / "bare"}), 1, "--program-only"));
  EXPECT_TRUE(Ended(Lode({"convert", model, folder_ / "bare", "--text", "--program-only"}), 0,
                    "bare.pbtxt"));
}

}  // namespace
}  // namespace lode::test
