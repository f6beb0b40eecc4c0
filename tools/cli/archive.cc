#include "tools/cli/archive.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "framework/base/status.h"
#include "tools/cli/requests.h"

namespace lode::cli {

absl::StatusOr<std::optional<Archive>> Archive::Open(const std::string& input, int64_t max_size) {
  const std::string path = PathOfInput(input);
  if (!NpzFile::Seems(path)) return std::nullopt;
  absl::StatusOr<NpzFile> file = NpzFile::Open(path);
  LODE_RETURN_IF_ERROR(InContext(file.status(), path));
  return Archive(*std::move(file), max_size);
}

absl::StatusOr<TensorMap> Archive::Feeds(const Program& program,
                                         const std::vector<std::string>& outputs) {
  TensorMap feeds;
  int64_t room = max_size_;
  for (const std::string& array : file_.Names()) {
    std::string name = array;
    if (size_t index = 0; program.FindVar(array) == nullptr && array.starts_with("arr_") &&
                          absl::SimpleAtoi(array.substr(4), &index) &&
                          index < program.feeds.size()) {
      name = program.feeds[index];
    }
    if (std::ranges::count(program.feeds, name) == 0 &&
        (!OwnerOfOffsets(array).empty() || std::ranges::count(outputs, name) > 0)) {
      continue;
    }
    LODE_ASSIGN_OR_RETURN(const VarDesc* var, FindFeed(program, name));
    LODE_ASSIGN_OR_RETURN(Tensor tensor, Read(array, *var, room));
    LODE_REQUIRE(tensor.lod().levels() >= var->lod_level, "feed '", name, "' is ", *var,
                 ", so it needs its sequences' offsets, in an array named '", array,
                 var->lod_level == 1 ? ".lod'" : ".lod0' and so on");
    LODE_REQUIRE(feeds.emplace(name, std::move(tensor)).second, "feed '", name, "' is given twice");
  }
  return feeds;
}

absl::StatusOr<Tensor> Archive::Expected(const std::string& name, const Tensor& output) {
  LODE_REQUIRE(file_.Has(name), "the archive has no array for the output '", name,
               "'; add one, or use --against-reference");
  int64_t room = max_size_;
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Read(name, {.dtype = output.dtype()}, room));
  // It fits unless the shapes differ, which the comparison will say.
  if (tensor.lod().empty()) tensor.SetLoD(output.lod()).IgnoreError();
  return tensor;
}

std::string Archive::OwnerOfOffsets(const std::string& name) const {
  constexpr std::string_view kMark = ".lod";
  const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (!stem.ends_with(kMark)) return "";
  const std::string owner = stem.substr(0, stem.size() - kMark.size());
  return file_.Has(owner) ? owner : "";
}

absl::StatusOr<Tensor> Archive::Read(const std::string& name, const VarDesc& like, int64_t& room) {
  const auto read = [&](const std::string& array, DType dtype) -> absl::StatusOr<Tensor> {
    absl::StatusOr<Tensor> values = file_.Read(array, dtype, room);
    LODE_RETURN_IF_ERROR(InContext(values.status(), "array '", array, "'"));
    room -= static_cast<int64_t>(values->byte_size());
    return values;
  };
  LODE_ASSIGN_OR_RETURN(const Tensor values, read(name, like.dtype));
  LoD::Levels levels;
  for (const std::string& array : file_.Names()) {
    if (name.empty() || OwnerOfOffsets(array) != name) continue;
    LODE_ASSIGN_OR_RETURN(const Tensor offsets, read(array, DType::kInt64));
    levels.emplace_back(offsets.values<int64_t>().begin(), offsets.values<int64_t>().end());
  }
  Tensor tensor = WithLastSizeOf(like.shape, values);
  absl::StatusOr<LoD> lod = LoD::FromOffsets(std::move(levels));
  LODE_RETURN_IF_ERROR(InContext(lod.ok() ? tensor.SetLoD(*std::move(lod)) : lod.status(),
                                 "the offsets of '", name, "'"));
  return tensor;
}

}  // namespace lode::cli
