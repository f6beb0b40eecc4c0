// Files and requests that would exhaust a reader that believed them.
#include <sys/stat.h>

#include "framework/device/memory_use.h"
#include "tests/tools/cli_test.h"

namespace lode::test {
namespace {

using std::string_literals::operator""s;
using testing::HasSubstr;

constexpr uint64_t kTerabyte = 1'000'000'000'000;

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

std::string Varint(uint64_t number) {
  const auto low = static_cast<char>(number & 0x7f);
  return number < 0x80 ? std::string(1, low) : static_cast<char>(low | 0x80) + Varint(number >> 7);
}

// A protobuf field that holds bytes or a message.
std::string Field(int number, const std::string& bytes) {
  return Varint(number * 8 + 2) + Varint(bytes.size()) + bytes;
}

std::string PirFile(const std::string& ops) {
  return R"({"base_code":{"magic":"pir","version":4},"program":{"regions":[{"blocks":[{"ops":[)" +
         ops + "]}]}]}}";
}

class BadFiles : public CliTest {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer cannot run under a cap on its address space";
  }

  // With 400 MB of address space and 20 seconds of CPU time.
  static Outcome Capped(Arguments arguments) {
    arguments.insert(arguments.begin(), {"prlimit", "--as=400000000", "--cpu=20", LODE_CLI});
    return Process(arguments).Finish();
  }

  // Ends in zeros that take no room on the disk.
  std::string Sparse(const std::string& name, const std::string& start, uint64_t size) {
    std::string path = File(name, start);
    std::filesystem::resize_file(path, size);
    return path;
  }

  Outcome Inspect(const std::string& program, const char* limit = "64MB") {
    return Capped({"inspect", File("program", program), "--max-program-size", limit});
  }

  // Its one weight, "w", is a vector of any length.
  std::string ModelOfOneWeight() {
    Program program;
    program.blocks[0].vars["w"] = {.name = "w", .shape = {kUnknown}, .persistable = true};
    program.fetches = {"w"};
    EXPECT_OK(SaveProgram(folder_ / "m", program));
    return folder_ / "m";
  }
};

TEST_F(BadFiles, AHugeProgramIsRefusedUnread) {
  for (const std::string& start : {"\x0a\x02\x08"s, "blocks {" + Repeated(" ", 5000),
                                   R"({"base_code")" + Repeated(" ", 5000)}) {
    EXPECT_TRUE(
        Ended(Capped({"inspect", Sparse("m", start, kTerabyte)}), 1,
              "limit for a program is 64000000; if you trust the file, raise max_program_size"));
  }
  EXPECT_TRUE(Ended(
      Capped({"inspect", Sparse("m.lodeckpt", "LODECKPT\1\0\0\0\xff\xff\xff\xff"s, kTerabyte)}), 1,
      "raise max_program_size"));
}

TEST_F(BadFiles, AProgramThatGrowsInMemoryIsStopped) {
  const std::string name(1'000'000, 'x');
  const std::string programs[] = {
      Field(1, "\x08\0"s + Field(4, Repeated(Field(4, ""), 1'900'000))),
      "blocks { ops { attrs: [" + Repeated("{},", 1'300'000) + "{}] } }",
      PirFile(Repeated(R"({"#":"x"},)", 390'000) + R"({"#":"x"})"),
      // One long name, read many times.
      PirFile(R"({"#":"p","A":[0,1,1,")" + name +
              R"("],"O":{"%":1,"TT":{"#":"0.t_dtensor","D":[{"#":"0.t_f32"},[2]]}}},)" +
              R"({"#":"x","I":[)" + Repeated(R"({"%":1},)", 50'000) + R"({"%":1}]})"),
      // A variable for each member of a list.
      PirFile(R"({"#":"x","O":[{"%":1,"TT":{"#":"0.t_vec","D":[)" +
              Repeated(R"({"#":""},)", 200'000) + R"({"#":""}]}}]})")};
  for (const std::string& program : programs) {
    EXPECT_TRUE(Ended(Inspect(program, "4MB"), 1, "16 times the limit of 4000000 bytes"));
  }
  // The default limit is above the cap.
  for (const int i : {0, 1, 3}) {
    EXPECT_TRUE(Ended(Inspect(programs[i]), 1, "program: out of host memory")) << i;
  }
}

TEST_F(BadFiles, DeepNestingIsRefused) {
  constexpr int kDepth = 200'000;
  std::string chain = "blocks {}";
  for (int i = 0; i < kDepth; ++i) chain += Cat(" blocks { parent_idx: ", i, " }");
  EXPECT_TRUE(Ended(Inspect(chain), 1, "block 65: blocks are nested more than 64 deep"));
  EXPECT_TRUE(Ended(Inspect(Repeated("blocks {", kDepth)), 1, "no field named \"blocks\""));
  const std::string open_group = Varint(15 * 8 + 3);
  EXPECT_TRUE(Ended(Inspect(Field(1, "\x08\0"s + Repeated(open_group, kDepth))), 1, "damaged"));
  const std::string lists = Repeated("[", kDepth) + Repeated("]", kDepth);
  EXPECT_TRUE(Ended(Inspect(PirFile(lists)), 1, "nested more than 256 deep"));
  EXPECT_TRUE(Ended(Capped({"run", TableModel(), "--input", File("r", lists)}), 1,
                    "nested more than 1024 deep"));
}

TEST_F(BadFiles, HugeWeightsAreRefusedUnread) {
  const std::string model = ModelOfOneWeight();
  const std::string header = "\x08\x05\x10" + Varint(250'000'000);  // float32, a gigabyte of it.
  const std::string record = std::string(16, '\0') + "\7\0\0\0"s + header;
  for (const char* name : {"w", "m.pdiparams"}) {
    Sparse(name, record, internal::MachineMemory());
    EXPECT_TRUE(Ended(Capped({"run", model}), 1, "raise max_weights_size"));
    Sparse(name, record, record.size() + 1'000'000'000);
    EXPECT_TRUE(
        Ended(Capped({"run", model, "--max-weights-size", "1MB"}), 1, "their limit is 1000000"));
    EXPECT_TRUE(
        Ended(Capped({"run", model, "--max-weights-size", "2GB"}), 1, "out of host memory"));
  }
}

TEST_F(BadFiles, HugeArraysAreRefusedUnread) {
  const std::string model = EchoModel(DType::kUInt8, {-1});
  const auto run = [&](const std::string& start) {
    return Capped({"run", model, "--feed", "x=" + Sparse("x.npy", start, kTerabyte)});
  };
  EXPECT_TRUE(Ended(run("\x93NUMPY\2\0\xff\xff\xff\xff"s), 1, "header has 4294967295 bytes"));
  EXPECT_TRUE(Ended(run(NpyStart("{'descr': '|u1', 'shape': (900000000000,)}")), 1,
                    "room for 256000000; use a smaller batch, or raise --max-request-size"));
}

TEST_F(BadFiles, AnEmptyTensorOfHugeSizesPrintsBriefly) {
  const Shape shape = {40, 40, 40, 40, 40, 40, 40, 40, 0};
  const Outcome outcome = Capped({"run", EchoModel(DType::kUInt8, shape), "--threads", "1",
                                  "--feed", Cat(R"(x={"data": [], "shape": )", shape, "}")});
  EXPECT_TRUE(Ended(outcome, 0, "[], []]"));
  EXPECT_LT(outcome.out.size(), 1'000'000U);
}

TEST_F(BadFiles, ALineWithNoEndIsRefused) {
  const Outcome outcome = Capped(
      {"run", TableModel(), "--input", Sparse("r", "{", kTerabyte), "--max-request-size", "10MB"});
  EXPECT_TRUE(Ended(outcome, 1, "line 1: the line has more than 10000000 bytes"));
  EXPECT_TRUE(Ended(outcome, 1, "is not text"));
}

TEST_F(BadFiles, ARequestThatFindsNoMemoryFailsAlone) {
  const std::string huge = R"({"feeds": {"x": [)" + Repeated("0,", 20'000'000) + "0]}}\n";
  const Outcome outcome = Capped({"run", EchoModel(DType::kInt64, {-1}), "--json", "--threads", "1",
                                  "--input", File("r", huge + R"({"feeds": {"x": [7]}})")});
  EXPECT_THAT(outcome.lines(),
              testing::ElementsAre(HasSubstr("out of host memory"), HasSubstr("[7]")));
}

using CliLimits = CliTest;

TEST_F(CliLimits, ALongLineFailsAloneAndKeepsItsNumber) {
  const std::string good = R"({"feeds": {"ids": [[1]]}})";
  // One ends within the reader's first buffer, and one does not.
  const std::string requests = Cat(good, " \n", good, "\n", Repeated("7", 200'000), "\n", good);
  const Outcome outcome = Lode({"run", TableModel(), "--input", File("r", requests),
                                "--max-request-size", Cat(good.size())});
  EXPECT_THAT(outcome.err,
              testing::MatchesRegex(
                  "lode: error: line 1: the line has more [^\n]*\nlode: error: line 3: [^\n]*\n"));
  EXPECT_THAT(outcome.out, testing::MatchesRegex("# line 2\n.*# line 4\n.*"));
}

TEST_F(CliLimits, TheFilesOfARequestShareItsLimit) {
  ProgramBuilder builder;
  const std::string model = Save(
      builder, {builder.Input("a", {-1}, DType::kUInt8), builder.Input("b", {-1}, DType::kUInt8)});
  File("x.npy", NpyStart("{'descr': '|u1', 'shape': (500,)}") + std::string(500, '\1'));
  const std::string requests =
      File("r", R"({"feeds": {"a": {"file": "x.npy"}, "b": {"file": "x.npy"}}})");
  EXPECT_TRUE(Ended(Lode({"run", model, "--input", requests, "--max-request-size", "1000"}), 0));
  EXPECT_TRUE(Ended(Lode({"run", model, "--input", requests, "--max-request-size", "999"}), 1,
                    "has room for 499"));
}

TEST_F(CliLimits, APipeInPlaceOfAFileIsNotWaitedFor) {
  const std::string model = TableModel();
  const std::string pipe = model + ".pdiparams";
  std::filesystem::remove(pipe);
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  for (const Arguments& command : {Arguments{"inspect", pipe}, Arguments{"run", model},
                                   Arguments{"plan", model, "--feed", "ids=" + pipe}}) {
    EXPECT_TRUE(Ended(Lode(command), 1, "it is a pipe or a device"));
  }
}

TEST_F(CliLimits, NoFileIsWrittenUnderAVariablesName) {
  ProgramBuilder builder;
  const Var weight = builder.Parameter({1}, DType::kFloat32, {"../weight"});
  const std::string model = Save(builder, {builder.Input("../x", {1}), weight});
  const std::filesystem::path out = folder_ / "new/out/";
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", "../x=1", "--out", out}), 0));
  EXPECT_TRUE(Ended(Lode({"convert", model, out}), 0));
  std::vector<std::string> written;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_ / "new")) {
    written.push_back(entry.path().lexically_relative(folder_ / "new"));
  }
  EXPECT_THAT(written,
              testing::UnorderedElementsAre("out", "out/000000-out0.npy", "out/000000-out1.npy",
                                            "out/inference.pdmodel", "out/inference.pdiparams"));
}

}  // namespace
}  // namespace lode::test
