#include "tools/cli/train/joiner.h"

#include <cstring>

#include "framework/base/status.h"

namespace lode::cli {

absl::Status Joiner::Add(const TensorMap& example, const std::string& label) {
  const std::string& name = feed_->name;
  const auto found = example.find(name);
  LODE_REQUIRE(found != example.end(), "the example lacks the feed '", name, "' (", *feed_, ")");
  const Tensor& value = found->second;
  const Shape& shape = value.shape();
  LODE_REQUIRE(
      value.dtype() == feed_->dtype && shape.rank() == feed_->shape.rank() &&
          value.lod().levels() >= feed_->lod_level &&
          (!feed_->exact || shape.rank() == 0 || Compatible(shape.With(0, kUnknown), feed_->shape)),
      "feed '", name, "' is ", value, ", but must be a batch of one of ", *feed_);
  if (values_.empty()) {
    first_label_ = label;
  } else {
    const Tensor& first = values_[0];
    LODE_REQUIRE(value.lod().levels() == first.lod().levels() &&
                     (shape.rank() == 0 || shape.With(0, 0) == first.shape().With(0, 0)),
                 "feed '", name, "' is ", value, ", which cannot share a batch with the ", first,
                 " of ", first_label_, "; pad them alike, or declare the input with a LoD");
    if (IsSetting(*feed_, first)) {
      LODE_REQUIRE(
          shape == first.shape() && std::memcmp(value.data(), first.data(), first.byte_size()) == 0,
          "feed '", name, "' differs from that of ", first_label_, ", but as ", *feed_,
          " it has no room for both; declare its first size as -1");
      return absl::OkStatus();
    }
  }
  values_.push_back(value);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Joiner::Join() const {
  if (values_.size() == 1) return values_[0];
  Shape shape = values_.empty() ? feed_->shape : values_[0].shape();
  LODE_REQUIRE(shape.rank() > 0, "feed '", feed_->name, "' has no axis for examples");
  shape[0] = 0;
  LoD::Levels offsets(values_.empty() ? feed_->lod_level : values_[0].lod().levels(), {0});
  for (const Tensor& value : values_) {
    shape[0] += value.shape()[0];
    for (int level = 0; level < std::ssize(offsets); ++level) {
      const int64_t before = offsets[level].back();
      for (const int64_t end : value.lod()[level].subspan(1))
        offsets[level].push_back(before + end);
    }
  }
  LODE_ASSIGN_OR_RETURN(Tensor batch, Empty(shape, feed_->dtype));
  LODE_ASSIGN_OR_RETURN(LoD lod, LoD::FromOffsets(std::move(offsets)));
  LODE_RETURN_IF_ERROR(batch.SetLoD(std::move(lod)));
  auto* next = static_cast<std::byte*>(batch.mutable_data());
  for (const Tensor& value : values_) {
    std::memcpy(next, value.data(), value.byte_size());
    next += value.byte_size();
  }
  return batch;
}

bool IsSetting(const VarDesc& feed, const Tensor& value) {
  return value.shape().rank() == 0 || (feed.exact && value.lod().empty() && feed.shape.rank() > 0 &&
                                       value.shape()[0] == feed.shape[0]);
}

absl::StatusOr<Tensor> ExampleOf(const Tensor& batch, int64_t index) {
  int64_t begin = index;
  int64_t end = index + 1;
  LoD::Levels offsets(batch.lod().levels());
  for (int level = 0; level < batch.lod().levels(); ++level) {
    const absl::Span<const int64_t> own = batch.lod()[level].subspan(begin, end - begin + 1);
    for (const int64_t offset : own) offsets[level].push_back(offset - own.front());
    begin = own.front();
    end = own.back();
  }
  LODE_ASSIGN_OR_RETURN(LoD lod, LoD::FromOffsets(std::move(offsets)));
  const size_t row_bytes = batch.shape().With(0, 1).numel() * SizeOf(batch.dtype());
  return Tensor::FromBytes(batch.dtype(), batch.shape().With(0, end - begin),
                           static_cast<const std::byte*>(batch.data()) + begin * row_bytes,
                           (end - begin) * row_bytes, std::move(lod));
}

}  // namespace lode::cli
