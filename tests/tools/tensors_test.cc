// How requests spell tensors, and how results do.
#include "tests/tools/cli_test.h"

namespace lode::test {
namespace {

class CliTensors : public CliTest {
 protected:
  // What the model makes of a tensor: the output from its "shape" on, or the error line.
  std::string Echo(const std::string& model, const std::string& tensor) {
    const std::string request = File("request", R"({"feeds": {"x": )" + tensor + "}}");
    const Outcome outcome = Lode({"run", model, "--input", request, "--json"});
    const size_t begin = outcome.out.find("\"shape\": ");
    EXPECT_EQ(outcome.status, outcome.out.starts_with("{\"error\"") ? 1 : 0) << outcome.err;
    return outcome.status == 0 ? outcome.out.substr(begin, outcome.out.rfind("}]}") - begin)
                               : outcome.out;
  }

  std::string Npy(const std::string& dict, const std::string& data) {
    return File("x.npy", NpyStart(dict) + data);
  }
};

using testing::EndsWith;
using testing::HasSubstr;

TEST_F(CliTensors, OuterListsBecomeTheLoD) {
  const std::string words = EchoModel(DType::kInt64, {-1, 1}, 1);
  const char* two = R"("shape": [5, 1], "lod": [[0, 3, 5]], "data": [3, 1, 4, 1, 5])";
  EXPECT_EQ(Echo(words, "[[3, 1, 4], [1, 5]]"), two);
  EXPECT_EQ(Echo(words, "[[[3], [1], [4]], [[1], [5]]]"), two);
  EXPECT_EQ(Echo(words, "[[], [7], []]"), R"("shape": [1, 1], "lod": [[0, 0, 1, 1]], "data": [7])");
  EXPECT_EQ(Echo(EchoModel(DType::kInt32, {-1, 1}, 2), "[[[1, 2]], [[3], [4, 5]]]"),
            R"("shape": [5, 1], "lod": [[0, 1, 3], [0, 2, 3, 5]], "data": [1, 2, 3, 4, 5])");
  const std::string rows = EchoModel(DType::kInt32, {-1, 2}, 1);
  EXPECT_EQ(Echo(rows, "[[], [[1, 2]]]"), R"("shape": [1, 2], "lod": [[0, 0, 1]], "data": [1, 2])");
  EXPECT_EQ(Echo(rows, "[[], []]"), R"("shape": [0, 2], "lod": [[0, 0, 0]], "data": [])");
}

TEST_F(CliTensors, PlainListsGiveTheShape) {
  const std::string matrix = EchoModel(DType::kInt32, {-1, 2});
  EXPECT_EQ(Echo(matrix, "[[1, 2], [3, 4.0]]"),
            R"("shape": [2, 2], "lod": [], "data": [1, 2, 3, 4])");
  EXPECT_EQ(Echo(matrix, "[]"), R"("shape": [0, 2], "lod": [], "data": [])");
  EXPECT_EQ(Echo(EchoModel(DType::kInt32, {}), "7"), R"("shape": [], "lod": [], "data": [7])");
  EXPECT_EQ(Echo(EchoModel(DType::kInt32, {1}), "7"), R"("shape": [1], "lod": [], "data": [7])");
}

TEST_F(CliTensors, ValuesComeBackExactly) {
  const std::pair<DType, std::string> cases[] = {
      {DType::kFloat32,
       R"([0.1, -0.0, 1.0, 1e-45, 3.4028235e+38, "NaN", "Infinity", "-Infinity"])"},
      {DType::kFloat64, "[0.30000000000000004, 1e+300, 123456789012345683968.0]"},
      {DType::kFloat16, "[0.5, 65504.0]"},
      {DType::kBFloat16, "[-1.5]"},
      {DType::kInt64, "[9223372036854775807, -9223372036854775808, 9007199254740993]"},
      {DType::kInt8, "[-128, 127]"},
      {DType::kUInt16, "[65535]"},
      {DType::kBool, "[true, false]"},
  };
  for (const auto& [dtype, values] : cases) {
    EXPECT_THAT(Echo(EchoModel(dtype, {-1}), values), EndsWith("\"data\": " + values));
  }
}

TEST_F(CliTensors, RefusesValuesThatTheDTypeCannotHold) {
  const std::pair<DType, std::string> cases[] = {
      {DType::kInt64, "1.5"},     {DType::kInt64, "9223372036854775808"},
      {DType::kUInt8, "256"},     {DType::kUInt8, "-1"},
      {DType::kBool, "2"},        {DType::kFloat32, "1e39"},
      {DType::kFloat16, "70000"}, {DType::kFloat32, "null"},
      {DType::kFloat32, "\"1\""}};
  for (const auto& [dtype, value] : cases) {
    EXPECT_THAT(Echo(EchoModel(dtype, {-1}), "[0, " + value + "]"),
                testing::ContainsRegex(Cat("feed 'x': value 1 is .*, which ", dtype, " cannot")));
  }
}

TEST_F(CliTensors, RefusesMalformedTensors) {
  const std::string model = EchoModel(DType::kInt64, {-1, 1}, 1);
  const std::pair<const char*, const char*> cases[] = {
      {"[3, 1]", "lists at least 2 deep"},
      {"[]", "no sequences"},
      {"[[1, [2]]]", "mixed"},
      {"[[[], 2]]", "mixed"},
      {"[[[1], [2, 3]]]", "lengths 1 and 2"},
      {"[[NaN]]", "in quotes"},
      {R"({"shape": [3, 1], "data": [1, 2]})", "takes 3 values"},
      {R"({"shape": [1099511627776, 1], "data": []})", "1099511627776"},
      {R"({"shape": [-1, 1], "data": [1]})", "[-1, 1]"},
      {R"({"shape": [1.5], "data": [1]})", "list of integers"},
      {R"({"data": [1]})", "a tensor needs"},
      {R"({"dtype": "long", "shape": [1, 1], "data": [1]})", "must be one of bool"},
      {R"({"shape": [3, 1], "lod": [[0, 9]], "data": [1, 2, 3]})", "level 0 ends with 9"},
      {R"({"shape": [1, 1], "data": [1]})", "'x'"},
      {R"({"dtype": "float64", "shape": [1, 1], "lod": [[0, 1]], "data": [1]})", "float64"},
      {R"({"file": "absent.npy"})", "absent.npy: cannot read it"},
  };
  for (const auto& [tensor, error] : cases) {
    EXPECT_THAT(Echo(model, tensor),
                testing::AllOf(testing::StartsWith("{\"error\""), HasSubstr(error)));
  }
}

TEST_F(CliTensors, ReadsNpyInAnyOrder) {
  const std::string model = EchoModel(DType::kInt16, {-1, 3});
  const auto echo = [&](const std::string& dict, const std::string& data) {
    return Echo(model, "{\"file\": \"" + Npy(dict, data) + "\"}");
  };
  const std::string counting("\1\0\2\0\3\0\4\0\5\0\6\0", 12);
  EXPECT_THAT(echo("{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }", counting),
              EndsWith("[1, 2, 3, 4, 5, 6]"));
  EXPECT_THAT(echo("{'descr': '<i2', 'fortran_order': True, 'shape': (2L, 3L), }", counting),
              EndsWith("[1, 3, 5, 2, 4, 6]"));
  EXPECT_THAT(echo("{'descr': '>i2', 'fortran_order': False, 'shape': (1, 3), }", counting),
              EndsWith("[256, 512, 768]"));
  EXPECT_THAT(echo("{'descr': '<i2', 'shape': (1000000000, 3), }", counting),
              HasSubstr("truncated"));
  EXPECT_THAT(echo("{'descr': '|O', 'shape': (1, 3), }", counting), HasSubstr("NumPy type '|O'"));
  EXPECT_THAT(echo("{'descr': '<i2'}", counting), HasSubstr("header is damaged"));
  EXPECT_THAT(Echo(model, "{\"file\": \"" + File("x.npy", "\x89PNG") + "\"}"), HasSubstr("PNG"));
}

TEST_F(CliTensors, AnOutputFileFeedsBack) {
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16, DType::kBool}) {
    const std::string model = EchoModel(dtype, {-1}, 1);
    const Outcome written =
        Lode({"run", model, "--feed", "x=[[1], [0, 1]]", "--json", "--out", folder_ / "new/out"});
    ASSERT_TRUE(Ended(written, 0, "new/out/000000-out0.npy\"}"));
    const size_t begin = written.out.find("{\"name\"");
    const std::string output = written.out.substr(begin, written.out.rfind("]}") - begin);
    EXPECT_EQ(Echo(model, output), Echo(model, "[[1], [0, 1]]"));
  }
  const std::string header = "{'descr': '|b1', 'fortran_order': False, 'shape': (3,), }";
  EXPECT_EQ(ReadWholeFile(folder_ / "new/out/000000-out0.npy"),
            std::string("\x93NUMPY\1\0\x76\0", 10) + header +
                std::string(117 - header.size(), ' ') + std::string("\n\1\0\1", 4));
}

TEST_F(CliTensors, FilesAreRelativeToTheRequests) {
  Npy("{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }", "\7\5");
  const std::string requests =
      File("r.jsonl", R"({"feeds": {"x": {"file": "x.npy", "lod": [[0, 2]]}}})");
  EXPECT_TRUE(
      Ended(Lode({"run", EchoModel(DType::kUInt8, {-1}, 1), "--input", requests}), 0, "[7, 5]"));
}

TEST_F(CliTensors, FlagsGiveFeedsAndLoDs) {
  const std::string file = Npy("{'descr': '|u1', 'shape': (3,)}", "\1\2\3");
  const std::string model = EchoModel(DType::kUInt8, {-1}, 2);
  const std::string shown = "x: uint8 [3] lod [[0, 2], [0, 1, 3]]\n  [1]\n  [2, 3]\n";
  EXPECT_EQ(Lode({"run", "--feed", "x=[[[1], [2, 3]]]", model}).out, shown);
  EXPECT_EQ(Lode({"run", model, "--feed", "x=" + file, "--lod", "x=[[0,2],[0,1,3]]"}).out, shown);
  EXPECT_EQ(Lode({"run", model, "--feed", "x=[1,2,3]", "--lod", "x=0,2", "--lod", "x=0,1,3"}).out,
            shown);
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "x=" + file, "--lod", "x=a"}), 1, "0,3,5"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--lod", "y=0,1"}), 1, "no --feed does"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "x=absent.npy"}), 1, "No such file"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "x=[[1,"}), 1, "feed 'x': not valid JSON"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "y=1"}), 1, "no such input; it takes 'x'"));
}

}  // namespace
}  // namespace lode::test
