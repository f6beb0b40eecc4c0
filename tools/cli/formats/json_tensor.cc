#include "tools/cli/formats/json_tensor.h"

#include "absl/strings/str_join.h"
#include "framework/base/status.h"
#include "framework/io/load_limits.h"
#include "tools/cli/formats/npy.h"

namespace lode::cli {
namespace {

absl::StatusOr<std::vector<int64_t>> IntegersFromJson(Json json, const char* key) {
  JsonList list;
  bool valid = json.get(list) == simdjson::SUCCESS;
  std::vector<int64_t> integers;
  if (valid) {
    for (const Json entry : list) valid &= entry.get(integers.emplace_back()) == simdjson::SUCCESS;
  }
  LODE_REQUIRE(valid, "\"", key, "\" has ", Excerpt(json), " in place of a list of integers");
  return integers;
}

absl::StatusOr<DType> DTypeFromJson(Json json) {
  if (std::string_view name; json.get(name) == simdjson::SUCCESS) {
    if (const std::optional<DType> dtype = DTypeFromName(name)) return *dtype;
  }
  return Invalid("\"dtype\" is ", Excerpt(json), ", but must be one of ",
                 absl::StrJoin(kAllDTypes, ", ", absl::StreamFormatter()));
}

absl::StatusOr<Tensor> TensorFromFile(Json file, const VarDesc& like, const RequestFiles& files,
                                      int64_t room, DType dtype,
                                      const std::optional<Shape>& shape) {
  std::string_view name;
  LODE_REQUIRE(file.get(name) == simdjson::SUCCESS, "\"file\" is ", Excerpt(file),
               ", but must be the path of a .npy file");
  LODE_ASSIGN_OR_RETURN(const std::filesystem::path path, files.Find(name));
  LODE_ASSIGN_OR_RETURN(Tensor tensor, ReadNpy(path, dtype, room));
  if (!shape) return WithLastSizeOf(like.shape, tensor);
  LODE_REQUIRE(*shape == tensor.shape(), name, " has the shape ", tensor.shape(),
               ", but the request says ", *shape);
  return tensor;
}

// Without its LoD.
absl::StatusOr<Tensor> TensorFromObject(Json json, const VarDesc& like, const RequestFiles& files,
                                        int64_t room) {
  DType dtype = like.dtype;
  if (const std::optional<Json> given = Member(json, "dtype")) {
    LODE_ASSIGN_OR_RETURN(dtype, DTypeFromJson(*given));
  }
  std::optional<Shape> shape;
  if (const std::optional<Json> given = Member(json, "shape")) {
    LODE_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, IntegersFromJson(*given, "shape"));
    shape = Shape(sizes);
  }
  const std::optional<Json> data = Member(json, "data");
  const std::optional<Json> file = Member(json, "file");
  LODE_REQUIRE(!data || !file, "a tensor has \"data\" or \"file\", but not both");
  if (file) return TensorFromFile(*file, like, files, room, dtype, shape);
  LODE_REQUIRE(data && shape, "a tensor needs \"shape\" and \"data\", or \"file\", but is ",
               Excerpt(json));
  return TensorFromFlatList(*data, dtype, *shape, like.input_kind);
}

}  // namespace

absl::StatusOr<Json> ParseJson(simdjson::dom::parser& parser, std::string_view text) {
  Json json;
  const simdjson::error_code error = parser.parse(text.data(), text.size()).get(json);
  if (error == simdjson::SUCCESS) return json;
  if (error == simdjson::MEMALLOC) return OutOfMemoryReading();
  LODE_REQUIRE(error != simdjson::DEPTH_ERROR, "the JSON is nested more than ",
               simdjson::DEFAULT_MAX_DEPTH, " deep");
  const auto has = [&](const char* word) { return text.find(word) != text.npos; };
  const char* hint = "";
  if (error == simdjson::NUMBER_ERROR) hint = " (integers must fit 64 bits)";
  if (has(",}") || has(",]") || has(", }") || has(", ]") || text.ends_with(','))
    hint = " (no comma may come last)";
  if (text.starts_with('#') || text.starts_with("//") || text.starts_with("```"))
    hint = " (remove comments and code fences)";
  if (has("NaN") || has("Infinity")) hint = R"( (write "NaN" and "Infinity" in quotes))";
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) hint = " (it is UTF-16)";
  return Invalid("not valid JSON", hint, ": ", simdjson::error_message(error));
}

std::optional<Json> Member(Json json, std::string_view key) {
  Json member;
  if (json[key].get(member) != simdjson::SUCCESS || member.is_null()) return std::nullopt;
  return member;
}

absl::StatusOr<Tensor> TensorFromJson(Json json, const VarDesc& like, const RequestFiles& files,
                                      int64_t room) {
  if (!json.is_object()) return TensorFromLists(json, like);
  LODE_ASSIGN_OR_RETURN(Tensor tensor, TensorFromObject(json, like, files, room));
  if (const std::optional<Json> given = Member(json, "lod")) {
    LODE_ASSIGN_OR_RETURN(LoD::Levels offsets, OffsetsFromJson(*given));
    LODE_ASSIGN_OR_RETURN(LoD lod, LoD::FromOffsets(std::move(offsets)));
    LODE_RETURN_IF_ERROR(tensor.SetLoD(std::move(lod)));
  }
  return tensor;
}

Tensor WithLastSizeOf(const Shape& declared, const Tensor& array) {
  Shape shape = array.shape();
  if (shape.rank() + 1 == declared.rank() && declared.back() == 1) shape.Append(1);
  return Tensor::FromMemory(array.dtype(), shape, array.memory());
}

absl::StatusOr<LoD::Levels> OffsetsFromJson(Json json) {
  LoD::Levels levels;
  if (JsonList list; json.get(list) != simdjson::SUCCESS || list.at(0).is_number()) {
    LODE_ASSIGN_OR_RETURN(levels.emplace_back(), IntegersFromJson(json, "lod"));
  } else {
    for (const Json level : list) {
      LODE_ASSIGN_OR_RETURN(levels.emplace_back(), IntegersFromJson(level, "lod"));
    }
  }
  return levels;
}

}  // namespace lode::cli
