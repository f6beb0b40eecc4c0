#include "framework/io/content.h"

#include <algorithm>

#include "framework/base/status.h"
#include "framework/io/checkpoint/files.h"

namespace lode {
namespace {

using std::string_view_literals::operator""sv;

struct Likeness {
  std::string_view what;
  std::string_view remedy;
  Content content = Content::kStandIn;
};

constexpr std::string_view kExport =
    "export the model with paddle.jit.save or save_inference_model";
constexpr std::string_view kUnpack = "unpack it first";
constexpr std::string_view kConvert = "Lode reads Paddle's formats, so convert it (X2Paddle can)";
constexpr std::string_view kDecode = "decode images to .npy first";
constexpr std::string_view kCheckName = "check the file's name";

constexpr Likeness kPickle = {"a Python pickle, such as paddle.save writes", kExport,
                              Content::kPickle};
constexpr Likeness kBinaryProgram = {"a program", kCheckName, Content::kBinaryProgram};

struct Magic {
  size_t offset;
  std::string_view bytes;
  Likeness likeness;
};

constexpr Magic kMagics[] = {
    {0, kNpyMagic, {"a NumPy array", kCheckName, Content::kNpy}},
    {0, internal::kCheckpointMagic, {"a checkpoint", kCheckName, Content::kCheckpoint}},
    {0, "version https://git-lfs", {"a Git LFS pointer", "fetch the real file with git lfs pull"}},
    {0, "/annex/objects/", {"a git-annex pointer", "fetch the real file with git annex get"}},
    {0, kUnfinishedSave, {"the mark of a save that has not finished", "save the model again"}},
    {0, kZipMagic, {"a zip archive (as .npz and PyTorch files are too)", kUnpack}},
    {0, "\x1f\x8b", {"a gzip archive", kUnpack}},
    {0, "BZh", {"a bzip2 archive", kUnpack}},
    {0, "\xfd\x37zXZ", {"an xz archive", kUnpack}},
    {0, "\x28\xb5\x2f\xfd", {"a Zstandard archive", kUnpack}},
    {0, "7z\xbc\xaf", {"a 7z archive", kUnpack}},
    {0, "\x80\x02", kPickle},
    {0, "\x80\x03", kPickle},
    {0, "\x80\x04", kPickle},
    {0, "\x80\x05", kPickle},
    {0, "\x89HDF", {"an HDF5 file", kConvert}},
    {0, "GGUF", {"a GGUF model", kConvert}},
    {0, "\x89PNG", {"a PNG image", kDecode, Content::kImage}},
    {0, "\xff\xd8\xff", {"a JPEG image", kDecode, Content::kImage}},
    {4, "TFL3", {"a TensorFlow Lite model", kConvert}},
    {4, "\0\0\0\0{\""sv, {"a safetensors file", kExport}},
    {0, "\0\0\0\0"sv, {"Paddle weights", "name the model's folder or program", Content::kWeights}},
    {257, "ustar\0"sv, {"a tar archive", kUnpack}},
    {257, "ustar  \0"sv, {"a tar archive", kUnpack}},
};

bool IsText(std::string_view head) {
  return std::none_of(head.begin(), head.end(), [](unsigned char byte) {
    return byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t';
  });
}

Likeness TextLikeness(std::string_view text) {
  const auto has = [&](std::string_view word) { return text.find(word) != text.npos; };
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\xef\xbb\xbf"), text.size()));
  if (text.starts_with('{')) {
    if (!has("\"base_code\"") && !has("\"regions\""))
      return {"JSON with no program", kCheckName, Content::kOther};
    return {"a Paddle 3 program", kCheckName, Content::kPirProgram};
  }
  if (text.starts_with('<'))
    return {"a web page or XML", "download the raw file, not its page", Content::kOther};
  if (text.starts_with('#') || text.starts_with("blocks") || text.starts_with("version")) {
    return {"a program as text", kCheckName, Content::kTextProgram};
  }
  return {"text", kCheckName, Content::kOther};
}

// A ProgramDesc begins with field 1, a block: its tag, its length, and the tag of its index.
bool BeginsWithBlock(std::string_view head) {
  if (!head.starts_with('\x0a')) return false;
  size_t last = 1;  // Of the length, a varint.
  while (last < head.size() && (head[last] & 0x80) != 0) ++last;
  return last + 1 < head.size() && head[last + 1] == '\x08';
}

Likeness LikenessOf(std::string_view head) {
  if (head.empty()) return {"an empty file", "copy or download it again", Content::kOther};
  if (BeginsWithBlock(head)) return kBinaryProgram;
  for (const Magic& magic : kMagics) {
    if (head.size() > magic.offset && head.substr(magic.offset).starts_with(magic.bytes)) {
      return magic.likeness;
    }
  }
  if (IsText(head)) return TextLikeness(head);
  // A ModelProto begins with field 1, the small number ir_version.
  if (head.size() > 2 && head[0] == '\x08' && head[1] > 0 && head[1] < 32) {
    return {"an ONNX model", kConvert};
  }
  return {"no format that Lode knows", "check that it is the right file, whole and not encrypted",
          Content::kOther};
}

absl::StatusOr<std::string> HeadOfFile(const std::filesystem::path& path) {
  LODE_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  return ReadHead(file);
}

}  // namespace

absl::StatusOr<std::string> ReadHead(InputFile& file) {
  constexpr uint64_t kHeadBytes = 4096;
  LODE_ASSIGN_OR_RETURN(std::string head, file.ReadString(std::min(file.size(), kHeadBytes)));
  LODE_RETURN_IF_ERROR(file.Seek(0));
  return head;
}

Content GuessContent(std::string_view head) { return LikenessOf(head).content; }

Content ContentOfFile(const std::filesystem::path& path) {
  return GuessContent(HeadOfFile(path).value_or(""));
}

absl::Status WrongContent(std::string_view head, std::string_view expected) {
  const Likeness likeness = LikenessOf(head);
  return Invalid("expected ", expected, ", but it looks like ", likeness.what, "; ",
                 likeness.remedy);
}

absl::Status WrongFile(const std::filesystem::path& path, std::string_view expected) {
  const absl::StatusOr<std::string> head = HeadOfFile(path);
  return InContext(head.ok() ? WrongContent(*head, expected) : head.status(), path.string());
}

absl::StatusOr<InputFile> OpenAs(const std::filesystem::path& path, Content content,
                                 std::string_view expected) {
  LODE_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  LODE_ASSIGN_OR_RETURN(const std::string head, ReadHead(file));
  if (GuessContent(head) != content) return WrongContent(head, expected);
  return file;
}

}  // namespace lode
