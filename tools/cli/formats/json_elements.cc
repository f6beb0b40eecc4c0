#include "tools/cli/formats/json_elements.h"

#include <cmath>
#include <limits>

#include "framework/base/status.h"
#include "framework/data/text_ids.h"
#include "tools/cli/formats/numbers.h"

namespace lode::cli {
namespace {

bool ReadReal(Json json, double& to) {
  if (json.get(to) == simdjson::SUCCESS) return true;
  std::string_view word;
  if (json.get(word) != simdjson::SUCCESS) return false;
  to = word == "NaN" ? NAN : word == "Infinity" ? INFINITY : -INFINITY;
  return word == "NaN" || word == "Infinity" || word == "-Infinity";
}

template <class T>
bool StoreElement(Json json, void* data, int64_t index) {
  T& to = static_cast<T*>(data)[index];
  if (json.is_bool()) return StoreNumber(static_cast<bool>(json), to);
  if (json.is_int64()) return StoreNumber(static_cast<int64_t>(json), to);
  double real = 0;
  return ReadReal(json, real) && StoreNumber(real, to);
}

bool StoreKey(Json json, void* data, int64_t index) {
  if (!json.is_uint64()) return StoreElement<int64_t>(json, data, index);
  static_cast<uint64_t*>(data)[index] = static_cast<uint64_t>(json);
  return true;
}

// An integer is hashed as its digits, and null as no text, which is how a data file has them.
bool StoreText(Json json, void* data, int64_t index) {
  int64_t& key = static_cast<int64_t*>(data)[index];
  if (json.is_string()) {
    key = HashId(static_cast<std::string_view>(json));
  } else if (json.is_int64() || json.is_uint64() || json.is_null()) {
    key = HashId(json.is_null() ? "" : simdjson::minify(json));
  } else {
    return false;
  }
  return true;
}

// Fills a tensor in row-major order.
class ElementWriter {
 public:
  ElementWriter(Tensor& tensor, InputKind kind)
      : dtype_(tensor.dtype()),
        kind_(dtype_ == DType::kInt64 ? kind : InputKind::kNumbers),
        data_(tensor.mutable_data()),
        store_(kind_ == InputKind::kText ? &StoreText
               : kind_ == InputKind::kKeys
                   ? &StoreKey
                   : VisitDType(dtype_, []<class T>(T) { return &StoreElement<T>; })) {}

  // Takes the values that are `depth` lists deep, which the caller has counted.
  absl::Status Add(Json json, int depth) {
    if (depth == 0) return store_(json, data_, next_++) ? absl::OkStatus() : BadValue(json);
    for (const Json entry : JsonList(json)) LODE_RETURN_IF_ERROR(Add(entry, depth - 1));
    return absl::OkStatus();
  }

 private:
  absl::Status BadValue(Json json) const {
    LODE_REQUIRE(kind_ != InputKind::kText, "value ", next_ - 1, " is ", Excerpt(json),
                 ", but a hashed input takes text or integers");
    return Invalid("value ", next_ - 1, " is ", Excerpt(json), ", which ", dtype_, " cannot hold");
  }

  DType dtype_;
  InputKind kind_;
  void* data_;
  bool (*store_)(Json, void*, int64_t);
  int64_t next_ = 0;
};

int64_t Length(JsonList list) {
  constexpr size_t kSaturated = 0xffffff;  // simdjson counts no further.
  return list.size() < kSaturated ? list.size() : std::distance(list.begin(), list.end());
}

absl::StatusOr<Tensor> TensorOfValues(Json json, int depth, DType dtype, const Shape& shape,
                                      InputKind kind) {
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty(shape, dtype));
  LODE_RETURN_IF_ERROR(ElementWriter(tensor, kind).Add(json, depth));
  return tensor;
}

// Finds the offsets and the sizes of nested lists.
class Nesting {
 public:
  explicit Nesting(int lod_level) : offsets_(lod_level, {0}), lod_level_(lod_level) {}

  // The outermost list, at depth 0, is the batch. Each LoD level adds one depth of sequences, and
  // then come the rows.
  absl::Status Measure(Json json, int depth) {
    JsonList list;
    const bool is_list = json.get(list) == simdjson::SUCCESS;
    if (!is_list) {
      LODE_REQUIRE(lod_level_ == 0 || depth > lod_level_, "found ", Excerpt(json),
                   " in place of a list: lod_level ", lod_level_, " needs lists at least ",
                   lod_level_ + 1, " deep, as in [[3, 1, 4], [1, 5]] for two sequences");
      if (value_depth_ < 0 && depth >= list_depths_) value_depth_ = depth;
    }
    LODE_REQUIRE(is_list ? value_depth_ < 0 || depth < value_depth_ : depth == value_depth_,
                 "lists and values are mixed at depth ", depth, ", near ", Excerpt(json));
    if (!is_list) return absl::OkStatus();
    list_depths_ = std::max(list_depths_, depth + 1);
    LODE_RETURN_IF_ERROR(NoteLength(Length(list), depth));
    for (const Json entry : list) LODE_RETURN_IF_ERROR(Measure(entry, depth + 1));
    return absl::OkStatus();
  }

  int depth() const { return list_depths_; }
  const LoD::Levels& offsets() const { return offsets_; }

  Shape ShapeLike(const Shape& declared) const {
    Shape shape;
    if (lod_level_ > 0) shape.Append(offsets_.back().back());
    shape.Append(sizes_);
    if (value_depth_ < 0) {
      for (int axis = shape.rank(); axis < declared.rank(); ++axis) {
        shape.Append(std::max<int64_t>(declared[axis], 0));
      }
    } else if (shape.rank() + 1 == declared.rank() && declared.back() == 1) {
      shape.Append(1);
    }
    return shape;
  }

 private:
  absl::Status NoteLength(int64_t length, int depth) {
    if (lod_level_ > 0 && depth <= lod_level_) {
      if (depth > 0) offsets_[depth - 1].push_back(offsets_[depth - 1].back() + length);
      return absl::OkStatus();
    }
    const size_t axis = lod_level_ > 0 ? depth - lod_level_ - 1 : depth;
    if (axis == sizes_.size()) sizes_.push_back(length);
    LODE_REQUIRE(sizes_[axis] == length, "the lists at depth ", depth, " have lengths ",
                 sizes_[axis], " and ", length, ", but with lod_level ", lod_level_,
                 " they must be equally long; pad them");
    return absl::OkStatus();
  }

  LoD::Levels offsets_;
  std::vector<int64_t> sizes_;  // Below the LoD.
  int lod_level_;
  int list_depths_ = 0;
  int value_depth_ = -1;
};

}  // namespace

std::string Excerpt(Json json) {
  constexpr size_t kShown = 40;
  std::string text = simdjson::minify(json);
  if (text.size() <= kShown) return text;
  size_t end = kShown;
  while ((text[end] & 0xc0) == 0x80) --end;  // Not inside a character.
  return text.substr(0, end) + "...";
}

absl::StatusOr<Tensor> TensorFromLists(Json lists, const VarDesc& like) {
  Nesting nesting(like.lod_level);
  LODE_RETURN_IF_ERROR(nesting.Measure(lists, 0));
  LODE_REQUIRE(like.lod_level == 0 || nesting.offsets().back().size() > 1,
               "the batch has no sequences; [[]] is one empty sequence");
  LODE_ASSIGN_OR_RETURN(LoD lod, LoD::FromOffsets(nesting.offsets()));
  LODE_ASSIGN_OR_RETURN(Tensor tensor,
                        TensorOfValues(lists, nesting.depth(), like.dtype,
                                       nesting.ShapeLike(like.shape), like.input_kind));
  LODE_RETURN_IF_ERROR(tensor.SetLoD(std::move(lod)));
  return tensor;
}

absl::StatusOr<Tensor> TensorFromFlatList(Json list, DType dtype, const Shape& shape,
                                          InputKind kind) {
  LODE_REQUIRE(list.is_array(), "\"data\" is ", Excerpt(list), ", but must be a flat list");
  LODE_RETURN_IF_ERROR(ByteSize(dtype, shape).status());
  const int64_t count = Length(JsonList(list));
  LODE_REQUIRE(count == shape.numel(), "shape ", shape, " takes ", shape.numel(),
               " values, but \"data\" has ", count);
  return TensorOfValues(list, 1, dtype, shape, kind);
}

}  // namespace lode::cli
