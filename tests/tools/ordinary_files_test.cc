// Files as users have them, and files that are given by mistake.
#include "lode/lode.h"
#include "tests/tools/cli_test.h"

namespace lode::test {
namespace {

// Saves an array of each dtype and shape in each way, and prints the requests that check them.
constexpr char kSaveArrays[] = R"(
import itertools, json, sys
import numpy as np
folder, *dtypes = sys.argv[1:]
random = np.random.default_rng(1)
for version, order, ends in itertools.product([1, 2, 3], "CF", "<>"):
    feeds, expect = {}, []
    for dtype, shape in itertools.product(dtypes, [(), (5,), (3, 0), (2, 3, 4)]):
        values = random.uniform(0, 2 if dtype == "bool" else 127, shape)
        values = values.astype(int) if dtype == "bool" else values
        array = np.array(values, np.dtype(dtype).newbyteorder(ends), order=order)
        name = f"{dtype}-{len(shape)}"
        feeds[name] = {"file": f"{name}-{version}{order}{ord(ends)}.npy"}
        with open(f"{folder}/{feeds[name]['file']}", "wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
        expect.append({"shape": shape, "data": array.ravel().tolist()})
    print(json.dumps({"feeds": feeds, "expect": expect, "atol": 0, "rtol": 0}))
np.save(f"{folder}/records.npy", np.zeros(2, [("xf4", "f4")]))
np.save(f"{folder}/objects.npy", np.array([{}]))
)";

class OrdinaryFiles : public CliTest {
 protected:
  void SaveTrainable(const std::string& prefix) {
    ProgramBuilder builder;
    const Var guess = nn::Linear(builder.Input("输入", {-1, 1}, DType::kFloat32), 1);
    guess_ = guess.name();
    optimizer::Minimize(ops::Mean(guess), {});
    SaveWithState(prefix, builder);
  }

  std::string guess_;
};

TEST_F(OrdinaryFiles, AnyArrayThatNumPyWritesIsRead) {
  Arguments numpy = {"/usr/bin/python3", "-c", kSaveArrays, folder_.path()};
  ProgramBuilder builder;
  std::vector<Var> inputs;
  for (const DType dtype : kAllDTypes) {
    if (dtype == DType::kBFloat16) continue;
    numpy.push_back(Cat(dtype));
    for (const Shape& shape : {Shape(), Shape{-1}, Shape{-1, -1}, Shape{-1, -1, -1}}) {
      inputs.push_back(builder.Input(Cat(dtype, "-", shape.rank()), shape, dtype));
    }
  }
  const std::string model = Save(builder, inputs);
  const Outcome saved = Process(numpy).Finish();
  ASSERT_TRUE(Ended(saved, 0));
  EXPECT_TRUE(Ended(Lode({"check", model, "--input", File("r", saved.out)}), 0,
                    "12 of 12 requests passed"));
  const std::string feed = "float32-1=" + folder_.path().string();
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", feed + "/records.npy"}), 1, "holds records"));
  EXPECT_TRUE(Ended(Lode({"run", model, "--feed", feed + "/objects.npy"}), 1, "astype"));
}

TEST_F(OrdinaryFiles, FoldersMayHaveSpacesAndChineseNames) {
  const std::filesystem::path folder = folder_ / "我的 模型 (v1.2)";
  SaveTrainable(folder / "初始 状态");
  const std::string array = folder / "一 行.npy";
  WriteWholeFile(array, NpyStart("{'descr': '<f4', 'shape': (1, 1)}") + std::string(4, '\0'));
  const std::string requests = folder / "请 求.jsonl";
  WriteWholeFile(requests, R"({"feeds": {"输入": {"file": "一 行.npy"}}})");
  const std::string model = folder / "导 出";
  const std::vector<Arguments> commands = {
      {"train", folder / "初始 状态", "--input", requests, "--log", folder / "日 志", "--export",
       model + "/模 型", "--export-fetch", guess_},
      {"convert", model, folder / "文 本/模 型.pbtxt"},
      {"check", folder / "文 本", "--input", requests, "--against-reference"},
      {"graph", model, "--out", folder / "图 片.svg"},
      {"run", model, "--feed", "输入=" + array, "--out", folder / "结 果"}};
  for (const Arguments& command : commands) EXPECT_TRUE(Ended(Lode(command), 0)) << command[0];
  EXPECT_TRUE(std::filesystem::exists(folder / "结 果/000000-out0.npy"));
}

TEST_F(OrdinaryFiles, AnotherKindOfFileIsNamedWhereverItIsGiven) {
  const std::pair<std::string, const char*> files[] = {
      {"\x80\x04\x95", "Python pickle, such as"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer; fetch the real file"},
      {"\x1f\x8b\x08", "gzip archive; unpack it"},
      {"\x08\x07\x12\x07pytorch", "ONNX model; Lode reads Paddle's formats, so convert it"}};
  const std::string model = TableModel();
  const std::string bad_weights = TableModel();
  const std::string initial = folder_ / "initial";
  SaveTrainable(initial);
  std::filesystem::create_directory(folder_ / "download");
  for (const auto& [bytes, said] : files) {
    const std::string file = File("download/file", bytes);
    WriteWholeFile(bad_weights + ".pdiparams", bytes);
    const std::vector<Arguments> commands = {{"run", file},
                                             {"run", folder_ / "download"},
                                             {"run", File("saved.lodeckpt", bytes)},
                                             {"run", bad_weights},
                                             {"run", model, "--feed", "ids=" + file},
                                             {"run", model, "--input", file},
                                             {"train", file, "--input", "-"},
                                             {"train", initial, "--input", file}};
    for (const Arguments& command : commands) {
      const bool is_data_file = bytes[0] == '\x1f' && command.back() == file && command.size() > 2;
      EXPECT_TRUE(Ended(Lode(command), 1, is_data_file ? "gzip data ends too early" : said))
          << testing::PrintToString(command);
    }
  }
}

TEST_F(OrdinaryFiles, HalfADownloadIsCalledThat) {
  const std::string model = TableModel();
  const std::string text = folder_ / "text.pbtxt";
  ASSERT_TRUE(Ended(Lode({"convert", model, text}), 0));
  SaveTrainable(folder_ / "initial");
  const std::string manifest = folder_ / "initial.lodeckpt";
  const std::string json =
      File("m.json", R"({"base_code": {"magic": "pir", "version": 4}, "program": {}})");
  const std::string array =
      File("x.npy", NpyStart("{'descr': '<i8', 'shape': (20,)}") + std::string(160, '\0'));
  const std::pair<std::string, Arguments> cases[] = {
      {array, {"run", model, "--feed", "ids=" + array}},
      {model + ".pdiparams", {"run", model}},
      {model + ".pdmodel", {"run", model}},
      {text, {"run", text}},
      {json, {"run", json}},
      {manifest, {"run", manifest}}};
  for (const auto& [file, command] : cases) {
    std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
    EXPECT_THAT(Lode(command).err,
                testing::AllOf(testing::HasSubstr(file), testing::HasSubstr("truncated")));
  }
}

}  // namespace
}  // namespace lode::test
