#include "framework/io/model.h"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "executor/checkpoint.h"
#include "framework/io/file.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

namespace fs = std::filesystem;
using std::string_literals::operator""s;

// Fetches each of these weights.
Program ProgramOf(const TensorMap& weights) {
  Program program;
  for (const auto& [name, tensor] : weights) {
    program.blocks[0].vars[name] = {
        .name = name, .dtype = tensor.dtype(), .shape = tensor.shape(), .persistable = true};
    program.fetches.push_back(name);
  }
  return program;
}

// The int16 vector [1, 2] as Paddle writes it: version, LoD levels, version, header and values.
std::string PairRecord() {
  return std::string(16, '\0') + "\x04\0\0\0\x08\x01\x10\x02\x01\0\x02\0"s;
}

class ModelFiles : public testing::Test {
 protected:
  void Save(const std::string& prefix, const TensorMap& weights) {
    ASSERT_OK(SaveModel(folder_ / prefix, ProgramOf(weights), weights));
  }

  void SaveAsFolderModel(const TensorMap& weights) {
    ASSERT_OK(SaveProgram(folder_ / "dir/m", ProgramOf(weights)));
    fs::rename(folder_ / "dir/m.pdmodel", folder_ / "dir/__model__");
  }

  absl::StatusOr<Model> LoadWith(const std::string& weights_file) {
    WriteWholeFile(folder_ / "m.pdiparams", weights_file);
    return LoadModel(folder_ / "m");
  }

  void ExpectLoads(const std::string& path, const TensorMap& expected) {
    const absl::StatusOr<Model> model = LoadModel(folder_ / path);
    ASSERT_OK(model) << path;
    ASSERT_EQ(model->weights.size(), expected.size());
    for (const auto& [name, tensor] : expected) {
      EXPECT_TRUE(Near(model->weights.at(name), tensor, {0, 0})) << name;
    }
  }

  TempFolder folder_;
  const Tensor pair_ = Vector<int16_t>({1, 2});
};

TEST_F(ModelFiles, KeepsWeightsOfEveryDTypeAndShape) {
  TensorMap weights = {{"scalar", Dense({}, {2.5})},
                       {"empty", Dense({0, 3}, {})},
                       {"ragged", Ragged({{0, 2}, {0, 0, 3}}, {3}, {1, 2, 3})}};
  for (const DType dtype : kAllDTypes) weights[Cat(dtype)] = Converted(Iota({2, 3}), dtype);
  Save("new/folder/m.v1", weights);
  for (const char* path :
       {"new/folder", "new/folder/", "new/folder/m.v1", "new/folder/m.v1.pdmodel"}) {
    ExpectLoads(path, weights);
  }
  ASSERT_OK(SaveModel(folder_ / "text/m", ProgramOf(weights), weights, ProgramFormat::kText));
  for (const char* path : {"text", "text/m", "text/m.pbtxt"}) ExpectLoads(path, weights);
}

TEST_F(ModelFiles, WritesPaddlesRecordsSortedAsPlainStrings) {
  Save("m", {{"fc_2", Vector<int16_t>({3, 4})}, {"fc_10", pair_}});
  const std::string bytes = ReadWholeFile(folder_ / "m.pdiparams");
  EXPECT_EQ(bytes, PairRecord() + PairRecord().substr(0, 24) + "\x03\0\x04\0"s);
}

TEST_F(ModelFiles, ReadsAFileForEachWeight) {
  const TensorMap weights = {{"params", pair_}, {"scope/w", pair_}};
  SaveAsFolderModel(weights);
  EXPECT_ERROR(LoadModel(folder_ / "dir"), "the weights are missing");
  WriteWholeFile(folder_ / "dir/params", PairRecord());
  EXPECT_ERROR(LoadModel(folder_ / "dir"), "none for 'scope/w'");
  fs::create_directory(folder_ / "dir/scope");
  WriteWholeFile(folder_ / "dir/scope/w", PairRecord());
  ExpectLoads("dir", weights);
}

TEST_F(ModelFiles, FindsCombinedWeightsUnderTheirUsualNames) {
  const TensorMap weights = {{"a", pair_}, {"b", pair_}};
  SaveAsFolderModel(weights);
  for (const char* name : {"dir/__params__", "dir/params", "dir/other.pdiparams"}) {
    WriteWholeFile(folder_ / name, PairRecord() + PairRecord());
    ExpectLoads("dir", weights);
    fs::remove(folder_ / name);
  }
}

TEST_F(ModelFiles, DoesNotBorrowAnotherModelsWeights) {
  Save("other", {{"w", pair_}});
  ASSERT_OK(SaveProgram(folder_ / "m", ProgramOf({{"w", pair_}})));
  EXPECT_ERROR(LoadModel(folder_ / "m"), "the weights are missing");
  WriteWholeFile(folder_ / "m.pdparams", "\x80\x04");
  EXPECT_ERROR(LoadModel(folder_ / "m"), "pickle");
  fs::remove(folder_ / "m.pdmodel");
  EXPECT_ERROR(LoadModel(folder_ / "m"), "m.pdparams: expected a Paddle program");
}

TEST_F(ModelFiles, ANameCannotLeaveTheFolder) {
  WriteWholeFile(folder_ / "outside", PairRecord());
  for (const std::string& name :
       {"../outside"s, "a/../../outside"s, (folder_ / "outside").string()}) {
    SaveAsFolderModel({{name, pair_}});
    EXPECT_ERROR(LoadModel(folder_ / "dir"), "inside the model's folder");
  }
}

TEST_F(ModelFiles, FollowsALinkToAFileButNoNameLeavesThroughOneToAFolder) {
  fs::create_directory(folder_ / "cache");
  WriteWholeFile(folder_ / "cache/blob", PairRecord());
  SaveAsFolderModel({{"w", pair_}});
  fs::create_symlink("../cache/blob", folder_ / "dir/w");
  fs::create_directory_symlink("dir", folder_ / "latest");
  ExpectLoads("latest", {{"w", pair_}});

  fs::create_directory_symlink("../cache", folder_ / "dir/out");
  SaveAsFolderModel({{"out/blob", pair_}});
  EXPECT_ERROR(LoadModel(folder_ / "dir"), "inside the model's folder");
  fs::create_directory_symlink(".", folder_ / "dir/in");
  SaveAsFolderModel({{"in/w", pair_}});
  ExpectLoads("latest", {{"in/w", pair_}});
}

TEST_F(ModelFiles, SavingReplacesALinkAndLeavesWhatItLedTo) {
  WriteWholeFile(folder_ / "blob", "cached");
  fs::create_symlink("blob", folder_ / "m.pdiparams");
  Save("m", {{"w", pair_}});
  EXPECT_EQ(ReadWholeFile(folder_ / "blob"), "cached");
  ExpectLoads("m", {{"w", pair_}});
}

TEST_F(ModelFiles, PaddlesOpsThatTouchFilesAreRefused) {
  Program program;
  for (const char* type : {"load", "load_combine", "read_file", "save", "save_combine"}) {
    program.blocks[0].ops.push_back({type, {}, {}, {{"file_path", (folder_ / "other").string()}}});
  }
  ASSERT_OK(SaveProgram(folder_ / "m", program));
  EXPECT_ERROR(LoadModel(folder_ / "m"), "5 ops that Lode lacks");
}

TEST_F(ModelFiles, LimitsAreExactAndCoverEveryForm) {
  const TensorMap weights = {{"a", pair_}, {"b", pair_}};
  const int64_t both = 2 * std::ssize(PairRecord());
  Save("m", weights);
  SaveAsFolderModel(weights);
  for (const char* name : {"dir/a", "dir/b"}) WriteWholeFile(folder_ / name, PairRecord());
  ASSERT_OK(SaveCheckpoint(folder_ / "c", ProgramOf(weights), Scope(weights)));
  const std::pair<const char*, int64_t> forms[] = {
      {"m.pdmodel", both}, {"dir/__model__", both}, {"c.lodeckpt", 2 * pair_.byte_size()}};
  for (const auto& [name, bytes] : forms) {
    const fs::path path = folder_ / name;
    const auto size = static_cast<int64_t>(fs::file_size(path));
    EXPECT_OK(LoadModel(path, {.max_weights_size = bytes}));
    EXPECT_ERROR(LoadModel(path, {.max_weights_size = bytes - 1}), "raise max_weights_size");
    EXPECT_OK(LoadModel(path, {.max_program_size = size}));
    EXPECT_TRUE(
        absl::IsResourceExhausted(LoadProgram(path, {.max_program_size = size - 1}).status()));
  }
  EXPECT_ERROR(LoadModel(folder_ / "m", folder_ / "m.pdiparams", {.max_weights_size = 1}),
               "limit is 1;");
}

TEST_F(ModelFiles, AnyByteButZeroIsTrue) {
  const TensorMap weights = {{"w", Must(Tensor::FromBytes(DType::kBool, {2}, "\7", 2))}};
  Save("m", weights);
  ASSERT_OK(SaveCheckpoint(folder_ / "c", ProgramOf(weights), Scope(weights)));
  for (const char* name : {"m", "c"}) {
    const Tensor loaded = Must(LoadModel(folder_ / name)).weights.at("w");
    EXPECT_EQ(std::string(static_cast<const char*>(loaded.data()), 2), "\1\0"s) << name;
  }
}

TEST_F(ModelFiles, SaysWhichProgramsAFolderHolds) {
  EXPECT_ERROR(LoadModel(folder_.path()), "it is empty");
  EXPECT_ERROR(LoadModel(folder_ / "m"), "there is no model at");
  WriteWholeFile(folder_ / "config.json", "{}");
  WriteWholeFile(folder_ / "._a.pdmodel", "");
  EXPECT_ERROR(LoadModel(folder_.path()), "it holds config.json");
  Save("a", {{"w", pair_}});
  ASSERT_OK(SaveProgram(folder_ / "a", Program(), ProgramFormat::kText));
  ExpectLoads("", {{"w", pair_}});
  Save("b", {{"w", pair_}});
  EXPECT_ERROR(LoadModel(folder_.path()), "2 programs (a.pdmodel, b.pdmodel)");
}

TEST_F(ModelFiles, NamesWeightsOfAnotherProgram) {
  Save("m", {{"w", Vector<int16_t>({1, 2, 3})}});
  EXPECT_ERROR(
      LoadWith(PairRecord()),
      "m.pdiparams: tensor 'w': the file has int16 [2], but the program declares int16 [3]");
  Save("m", {{"w", Vector({1, 2})}});
  EXPECT_ERROR(LoadWith(PairRecord()), "declares float32 [2]");
  Save("m", {{"a", pair_}, {"b", pair_}});
  EXPECT_ERROR(LoadWith(PairRecord()), "ends before tensor 'b', after 1 of the program's 2");
  EXPECT_ERROR(LoadWith(PairRecord() + PairRecord() + PairRecord()), "84 bytes");
  EXPECT_ERROR(LoadWith("\x80\x02}q"),
               "expected Paddle weights, but it looks like a Python pickle");
}

TEST_F(ModelFiles, TakesAOneElementVectorForAScalar) {
  ASSERT_OK(SaveModel(folder_ / "m", ProgramOf({{"w", Dense({}, {0})}}), {{"w", Vector({7})}}));
  ExpectLoads("m", {{"w", Dense({}, {7})}});
}

TEST_F(ModelFiles, TakesAnEmptyVectorOfAnyDType) {
  Save("floats", {{"w", Vector({})}});
  Save("m", {{"w", Vector<uint8_t>({})}});
  const Model model = Must(LoadWith(ReadWholeFile(folder_ / "floats.pdiparams")));
  EXPECT_EQ(model.weights.at("w").dtype(), DType::kUInt8);
}

TEST_F(ModelFiles, RefusesWeightsCutAnywhere) {
  Save("m", {{"w", Ragged({{0, 2}}, {2}, {1, 2})}});
  const std::string bytes = ReadWholeFile(folder_ / "m.pdiparams");
  for (size_t size = 4; size < bytes.size(); ++size) {
    EXPECT_ERROR(LoadWith(bytes.substr(0, size)), "truncated") << size;
  }
}

TEST_F(ModelFiles, ChecksSizesBeforeAllocating) {
  Program program = ProgramOf({{"w", pair_}});
  program.blocks[0].vars["w"].shape = {kUnknown};
  ASSERT_OK(SaveProgram(folder_ / "m", program));
  const std::string version(4, '\0');
  const std::string huge = "\0\0\0\0\0\x01\0\0"s;
  EXPECT_ERROR(LoadWith(version + huge), "1099511627776 levels");
  EXPECT_ERROR(LoadWith(version + "\1\0\0\0\0\0\0\0"s + huge), "1099511627776 more bytes");
  EXPECT_ERROR(LoadWith(std::string(16, '\0') + "\xff\xff\xff\xff"), "take 4294967295 bytes");
  EXPECT_ERROR(LoadWith(std::string(16, '\0') + "\x09\0\0\0\x08\x01\x10\x80\x80\x80\x80\x80\x01"s),
               "68719476736 more bytes");
}

TEST_F(ModelFiles, AStartupProgramNeedsNoWeightsFile) {
  Program startup = ProgramOf({{"w", pair_}});
  startup.blocks[0].ops = {{"fill_constant", {}, {{"Out", {"w"}}}}};
  ASSERT_OK(SaveModel(folder_ / "startup", startup, {}));
  EXPECT_FALSE(fs::exists(folder_ / "startup.pdiparams"));
  ExpectLoads("startup", {});
}

TEST_F(ModelFiles, NoOtherProgramIsLeftWithTheNewWeights) {
  const TensorMap old = {{"old", pair_}};
  Save("m", old);
  fs::copy_file(folder_ / "m.pdmodel", folder_ / "m");
  WriteWholeFile(folder_ / "m.json", R"({"base_code": {}})");
  WriteWholeFile(folder_ / "m.yml", "# settings");
  const TensorMap weights = {{"new", Vector<int16_t>({3, 4})}};
  ASSERT_OK(SaveModel(folder_ / "m", ProgramOf(weights), weights, ProgramFormat::kText));
  for (const char* path : {"m", "", "m.pbtxt"}) ExpectLoads(path, weights);
  for (const char* aside : {"m.pdmodel.replaced.1", "m.replaced.1"}) {
    EXPECT_ERROR(LoadModel(folder_ / aside), "the weights are missing");
  }
  EXPECT_TRUE(fs::exists(folder_ / "m.yml"));
  EXPECT_ERROR(SaveProgram(folder_ / "m", ProgramOf(old)), "another program's weights");
  Save("m", {});
  EXPECT_FALSE(fs::exists(folder_ / "m.pdiparams"));
}

TEST_F(ModelFiles, ASaveThatAnotherModelWouldHideIsRefused) {
  SaveAsFolderModel({});
  EXPECT_ERROR(SaveModel(folder_ / "dir/inference", Program(), {}), "in place of the new model");
  EXPECT_ERROR(SaveModel(folder_ / "dir", Program(), {}), "in place of the new model");
}

TEST_F(ModelFiles, ASaveKeepsPermissions) {
  const TensorMap weights = {{"w", pair_}};
  const auto save = [&](ProgramFormat format) {
    ASSERT_OK(SaveModel(folder_ / "m", ProgramOf(weights), weights, format));
    ASSERT_OK(SaveCheckpoint(folder_ / "c", ProgramOf(weights), Scope(weights)));
  };
  save(ProgramFormat::kBinary);
  const fs::perms narrow = fs::perms::owner_read | fs::perms::group_read;
  for (const auto& file : fs::directory_iterator(folder_.path())) fs::permissions(file, narrow);
  save(ProgramFormat::kText);
  save(ProgramFormat::kText);
  for (const auto& file : fs::directory_iterator(folder_.path())) {
    EXPECT_EQ(file.status().permissions(), narrow) << file;
  }
}

TEST_F(ModelFiles, ASaveClearsLeftoversButNotAFileThatIsBeingWritten) {
  WriteWholeFile(folder_ / ".lode-12-0.tmp", "");
  WriteWholeFile(folder_ / ".lode-notes.tmp", "");
  OutputFile busy(folder_ / "busy");
  Save("m", {});
  EXPECT_FALSE(fs::exists(folder_ / ".lode-12-0.tmp"));
  EXPECT_TRUE(fs::exists(folder_ / ".lode-notes.tmp"));
  EXPECT_OK(busy.Commit());
}

// What a load sees in the middle of a save is also what a killed save would leave.
TEST_F(ModelFiles, SavesAndLoadsAtOnceNeverMixTwoModels) {
  std::atomic<int> saving = 2;
  const auto save = [&](const char* name, int16_t value) {
    for (int i = 0; i < 25; ++i) Save("m", {{name, Vector<int16_t>({value})}});
    --saving;
  };
  const std::jthread first(save, "a", int16_t{'a'});
  const std::jthread second(save, "b", int16_t{'b'});
  for (bool last = false; !last;) {
    last = saving == 0;
    const absl::StatusOr<Model> model = LoadModel(folder_ / "m");
    ASSERT_TRUE(model.ok() || !last) << model.status();
    if (!model.ok()) continue;
    const auto& [name, tensor] = *model->weights.begin();
    ASSERT_EQ(tensor.values<int16_t>()[0], name[0]);
  }
}

TEST_F(ModelFiles, AFailedSaveLeavesTheEarlierFiles) {
  const TensorMap weights = {{"w", pair_}};
  Save("m", weights);
  const Program other = ProgramOf({{"a", pair_}, {"b", pair_}});
  EXPECT_ERROR(SaveModel(folder_ / "m", other, {{"a", pair_}}), "without values for 'b'");
  EXPECT_ERROR(SaveModel(folder_ / "m", other, {{"a", pair_}, {"b", Vector({1})}}), "weight 'b'");
  fs::create_directory(folder_ / "m.pbtxt");
  EXPECT_ERROR(SaveModel(folder_ / "m", other, {{"a", pair_}, {"b", pair_}}, ProgramFormat::kText),
               "cannot write");
  EXPECT_ERROR(SaveModel(folder_ / "m.pdmodel/x", Program(), {}), "cannot write");
  EXPECT_ERROR(SaveModel(folder_ / "", Program(), {}), "give a prefix");
  ExpectLoads("m", weights);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 3);
}

}  // namespace
}  // namespace lode::test
