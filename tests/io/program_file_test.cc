#include <gmock/gmock.h>

#include <random>

#include "framework/io/model.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace lode::test {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;
using testing::HasSubstr;

Attribute Listing(AttrType type, std::vector<std::string> strings) {
  Attribute attribute;
  attribute.type = type;
  attribute.strings = std::move(strings);
  return attribute;
}

Program ProgramWithEverything() {
  using enum AttrType;
  const std::vector<int64_t> numbers = {1, 0};
  const AttrMap attrs = {
      {"int", -3},
      {"long", int64_t{1} << 40},
      {"float", 0.1f},
      {"float64", 0.1},
      {"bool", true},
      {"string", "a \"b\"\n今"},
      {"ints", std::vector<int32_t>{-1, 2}},
      {"no_ints", std::vector<int32_t>{}},
      {"longs", std::vector<int64_t>{-(int64_t{1} << 40)}},
      {"floats", std::vector<float>{1e-30f, INFINITY}},
      {"float64s", std::vector<double>{1e300}},
      {"bools", Attribute(numbers, kBools)},
      {"strings", Listing(kStrings, {"a", ""})},
      {"sub_block", Attribute(1, kBlock)},
      {"blocks", Attribute(numbers, kBlocks)},
      {"var", Listing(kVar, {"b"})},
      {"vars", Listing(kVars, {"a", "b"})},
      {"scalar", Attribute(2.5, kScalar)},
      {"scalars", Attribute(numbers, kScalars)},
      {kDeviceAttr, "gpu:1"},
  };
  Program program;
  program.blocks.push_back({.parent = 0});
  program.blocks[0].vars = {
      {"a", {.name = "a", .dtype = DType::kInt64, .shape = {-1, 1}, .lod_level = 2}},
      {"b", {.name = "b", .dtype = DType::kBool, .stop_gradient = true}},
      {"w", {.name = "w", .shape = {2, 0}, .persistable = true, .is_parameter = true}},
      {"scopes", {.name = "scopes", .kind = VarKind::kStepScopes}}};
  program.blocks[1].vars["array"] = {.name = "array", .kind = VarKind::kTensorArray, .shape = {3}};
  program.blocks[0].ops = {{"outer", {{"X", {"a", "b"}}, {"Unused", {}}}, {{"Out", {"a"}}}, attrs}};
  program.blocks[1].ops = {{"inner", {{"X", {"w"}}}, {{"Out", {"array"}}}}};
  program.feeds = {"b", "a"};
  program.fetches = {"a", "w", "a"};
  program.op_versions = {{"outer", 2}};
  return program;
}

std::string Describe(const VarDesc& var) {
  return Cat(var.name, " ", static_cast<int>(var.kind), " ", var, " ", var.persistable,
             var.is_parameter, var.stop_gradient);
}

void ExpectSameProgram(const Program& got, const Program& expected) {
  EXPECT_EQ(got.feeds, expected.feeds);
  EXPECT_EQ(got.fetches, expected.fetches);
  EXPECT_EQ(got.op_versions, expected.op_versions);
  ASSERT_EQ(got.blocks.size(), expected.blocks.size());
  for (size_t b = 0; b < got.blocks.size(); ++b) {
    const Block& block = got.blocks[b];
    const Block& wanted = expected.blocks[b];
    EXPECT_EQ(block.parent, wanted.parent);
    ASSERT_EQ(block.vars.size(), wanted.vars.size());
    for (const auto& [name, var] : wanted.vars)
      EXPECT_EQ(Describe(block.vars.at(name)), Describe(var));
    ASSERT_EQ(block.ops.size(), wanted.ops.size());
    for (size_t i = 0; i < block.ops.size(); ++i) {
      EXPECT_EQ(block.ops[i].type, wanted.ops[i].type);
      EXPECT_EQ(block.ops[i].inputs, wanted.ops[i].inputs);
      EXPECT_EQ(block.ops[i].outputs, wanted.ops[i].outputs);
      EXPECT_EQ(block.ops[i].attrs, wanted.ops[i].attrs);
    }
  }
}

class ProgramFile : public testing::Test {
 protected:
  absl::StatusOr<Program> Load(const std::string& bytes) {
    WriteWholeFile(folder_ / "m.pdmodel", bytes);
    return LoadProgram(folder_ / "m.pdmodel");
  }

  std::string Saved(const Program& program, ProgramFormat format = ProgramFormat::kBinary) {
    EXPECT_OK(SaveProgram(folder_ / "saved", program, format));
    return ReadWholeFile(folder_ /
                         (format == ProgramFormat::kText ? "saved.pbtxt" : "saved.pdmodel"));
  }

  TempFolder folder_;
};

TEST_F(ProgramFile, KeepsEverythingInBothFormatsWhateverTheFileIsCalled) {
  const Program program = ProgramWithEverything();
  ExpectSameProgram(Must(Load(Saved(program))), program);
  ExpectSameProgram(Must(Load(Saved(program, ProgramFormat::kText))), program);
}

TEST_F(ProgramFile, WritesTheFieldsThatPaddleRequires) {
  Program program;
  program.blocks[0].vars["x"] = {.name = "x", .dtype = DType::kBool};
  // Index 0, parent -1, and a variable "x" whose type is a dense tensor of BOOL, which is 0.
  const std::string block =
      "\x08\0\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
      "\x1a\x0d\x0a\x01x\x12\x08\x08\x07\x1a\x04\x0a\x02\x08\0"s;
  EXPECT_EQ(Saved(program), "\x0a\x1c" + block + "\x22\x04\x08\xf2\xb7\x7a");
}

TEST_F(ProgramFile, WidensAnIntegerThatItsTypeCannotHold) {
  Program program;
  const std::vector<int64_t> sizes = {1, int64_t{1} << 33};
  program.blocks[0].ops = {{"op", {}, {}, {{"shape", Attribute(sizes, AttrType::kInts)}}}};
  EXPECT_EQ(Must(Load(Saved(program))).blocks[0].ops[0].attrs.at("shape"), Attribute(sizes));
}

TEST_F(ProgramFile, TellsPaddleWhereSetValueKeepsItsConstants) {
  Program program;
  program.blocks[0].ops = {{"set_value", {}, {}, {{"values", Attribute(1.0, AttrType::kScalars)}}}};
  EXPECT_EQ(Must(Load(Saved(program))).op_versions.at("set_value"), 4);
}

TEST_F(ProgramFile, SpellsARaggedProductSoThatPaddleKeepsItsLoD) {
  Program program;
  program.blocks[0].vars = {{"w", {.name = "w", .shape = {2, 2}}},
                            {"ragged", {.name = "ragged", .shape = {-1, 2}, .lod_level = 1}}};
  for (const char* x : {"ragged", "w"}) {
    program.blocks[0].ops.push_back(
        {"matmul_v2", {{"X", {x}}, {"Y", {"w"}}}, {{"Out", {x}}}, {{"trans_y", true}}});
  }
  const std::vector<OpDesc> ops = Must(Load(Saved(program))).blocks[0].ops;
  EXPECT_EQ(ops[0].type, "matmul");
  EXPECT_EQ(ops[0].attrs, (AttrMap{{"transpose_Y", true}}));
  EXPECT_EQ(ops[1].type, "matmul_v2");
}

TEST_F(ProgramFile, OrdersFeedsByColumnAndToleratesStaleDeclarations) {
  const Program program = Must(Load(R"(# A comment.
    blocks {
      vars { name: "feed" type { type: FEED_MINIBATCH } persistable: true }
      vars { name: "a" type { type: LOD_TENSOR lod_tensor { tensor { dims: [-2, 3] } lod_level: -1 } } }
      vars { name: "b" type { type: LOD_TENSOR } need_check_feed: true }
      ops { type: "feed" outputs { parameter: "Out" arguments: "a" } attrs { name: "col" type: INT i: 1 } }
      ops { type: "feed" outputs { parameter: "Out" arguments: "b" } attrs { name: "col" type: INT i: 0 } }
      ops { type: "op"
            attrs { name: "op_callstack" type: STRINGS strings: "File x.py" }
            attrs { name: "values" type: SCALARS scalars { type: LONG i: 2 }
                    scalars { type: FLOAT64 r: 0.5 } scalars { type: BOOLEAN b: true } } }
    })"));
  EXPECT_THAT(program.feeds, ElementsAre("b", "a"));
  EXPECT_EQ(Cat(*program.FindVar("a")), "float32 [-1, 3]");
  EXPECT_FALSE(program.FindVar("b")->exact);
  EXPECT_EQ(program.FindVar("feed"), nullptr);
  ASSERT_EQ(program.blocks[0].ops.size(), 1u);
  const AttrMap& attrs = program.blocks[0].ops[0].attrs;
  EXPECT_EQ(attrs.size(), 1u);
  EXPECT_THAT(attrs.at("values").floats, ElementsAre(2, 0.5, 1));
}

TEST_F(ProgramFile, RefusesMalformedPrograms) {
  const std::string feed_x = R"(ops { type: "feed" outputs { parameter: "Out" arguments: "x" }
                                      attrs { name: "col" type: INT } })";
  EXPECT_ERROR(Load("# Nothing.\n"), "no blocks");
  EXPECT_ERROR(Load("blocks {\n opz {} }"), "line 2");
  EXPECT_ERROR(Load("blocks {} blocks { parent_idx: 1 }"), "block 1: its parent is block 1");
  EXPECT_ERROR(Load("blocks { ops {} }"), "no type");
  EXPECT_ERROR(Load("blocks { vars { name: 'v' } }"), "variable 'v': its kind");
  EXPECT_ERROR(Load("blocks { ops { type: 'fetch' } }"), "slot X");
  EXPECT_ERROR(Load("blocks { ops { type: 'op' attrs { name: 'a' } } }"), "attribute 'a'");
  EXPECT_ERROR(Load("blocks { ops { type: 'while' attrs { type: BLOCK block_idx: 3 } } }"),
               "runs block 3");
  EXPECT_ERROR(Load("blocks {" + feed_x + "}"), "the feed 'x' is not among");
  EXPECT_ERROR(Load("blocks { vars { name: 'x' type { type: LOD_TENSOR lod_tensor { tensor { "
                    "data_type: COMPLEX64 } } } }" +
                    feed_x + "}"),
               "COMPLEX64");
}

TEST_F(ProgramFile, SaysWhatAnotherKindOfFileIs) {
  const std::pair<std::string, const char*> files[] = {
      {"", "empty"},
      {"\x80\x04\x95", "pickle"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:", "git lfs pull"},
      {"PK\x03\x04", "zip"},
      {"\x1f\x8b\x08", "gzip"},
      {"model/" + std::string(251, '\0') + "ustar\0"s + "00", "tar archive"},
      {"\x08\x07\x12\x07pytorch", "ONNX"},
      {"\n<!DOCTYPE html>", "web page"},
      {R"({"hidden_size": 8})", "JSON with no program"},
      {std::string(16, '\0'), "Paddle weights"},
      {"\x93NUMPY\x01", "NumPy"},
      {"\xa7\x01\x02", "no format that Lode knows"},
  };
  for (const auto& [bytes, likeness] : files) {
    const absl::Status status = Load(bytes).status();
    EXPECT_ERROR(status, "m.pdmodel: expected a Paddle program");
    EXPECT_ERROR(status, likeness);
  }
}

TEST_F(ProgramFile, NoticesTruncation) {
  const std::string bytes = Saved(ProgramWithEverything());
  EXPECT_ERROR(Load(bytes.substr(0, bytes.size() / 2)), "truncated");
}

TEST_F(ProgramFile, GivesAnErrorOrASavableProgramAfterRandomDamage) {
  const std::string sound = Saved(ProgramWithEverything());
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string bytes = sound;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    const absl::StatusOr<Program> program = Load(bytes);
    if (program.ok()) {
      EXPECT_OK(Load(Saved(*program)));
    } else {
      EXPECT_ERROR(program, "m.pdmodel");
      ++refused;
    }
  }
  EXPECT_GT(refused, 20);
}

TEST_F(ProgramFile, ListsAllTheOpsThatLodeLacksBeforeLookingForWeights) {
  Saved(ProgramWithEverything());
  EXPECT_THAT(Cat(LoadModel(folder_ / "saved").status().message()),
              HasSubstr("2 ops that Lode lacks: inner, outer"));
}

TEST_F(ProgramFile, PublishedProgramsSurviveSavingInBothFormats) {
  const std::optional<std::filesystem::path> shared = SharedFolder();
  if (!shared) GTEST_SKIP();
  for (const char* name :
       {"fit-a-line", "lac-seg", "control", "guarded-ctr", "ctr-train/main_program"}) {
    SCOPED_TRACE(name);
    const Program program = Must(LoadProgram(*shared / "models" / name));
    ExpectSameProgram(Must(Load(Saved(program))), program);
    ExpectSameProgram(Must(Load(Saved(program, ProgramFormat::kText))), program);
  }
  EXPECT_ERROR(LoadModel(*shared / "models/ctr-train/main_program"), "_grad");
  EXPECT_ERROR(LoadModel(*shared / "models/ctr-train"), "main_program");
}

}  // namespace
}  // namespace lode::test
