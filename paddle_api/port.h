// A predictor's input or output, which all the handles of that name share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode::paddle_api {

// Clients keep the address of the values from run to run, so they stay there as long as they fit.
// A setter that fails leaves its error in the place of what it would have set. A client that has
// not noticed therefore cannot run on what it set before.
class Port {
 public:
  Port(VarDesc declared, bool is_input);

  const VarDesc& declared() const { return declared_; }
  DType dtype() const { return dtype_; }
  Shape shape() const;
  LoD lod() const { return lod_.value_or(LoD()); }

  absl::Status Reshape(absl::StatusOr<Shape> shape);
  absl::Status SetLoD(absl::StatusOr<LoD> lod);
  absl::Status CopyFrom(const absl::StatusOr<DType>& dtype, const void* data);
  absl::Status Share(const absl::StatusOr<DType>& dtype, const void* data);
  absl::StatusOr<void*> Lend(const absl::StatusOr<DType>& dtype);

  absl::Status CopyTo(DType dtype, void* data) const;
  absl::StatusOr<void*> Data(DType dtype);

  // It shares the port's memory, unless the run may keep it.
  absl::StatusOr<Tensor> Feed(bool may_be_kept) const;
  void DropResult();
  void SetResult(Tensor result);

 private:
  absl::Status CheckIsInput() const;
  absl::Status CheckValues(DType dtype) const;
  // Drops the values, and readies the port for new ones.
  absl::Status Begin(const absl::StatusOr<DType>& dtype, bool has_data);
  absl::Status Reserve();
  absl::Status NoValues() const;
  size_t bytes() const { return shape_->numel() * SizeOf(dtype_); }
  const void* values() const { return external_ != nullptr ? external_ : memory_.bytes.get(); }

  const VarDesc declared_;
  const bool is_input_;
  DType dtype_;
  absl::StatusOr<Shape> shape_;
  absl::StatusOr<LoD> lod_ = LoD();
  absl::Status filled_;  // Or why there are no values.
  Memory memory_;
  size_t capacity_ = 0;
  bool lent_ = false;               // Whether the client has the address of `memory_`.
  const void* external_ = nullptr;  // The client's own memory, in the place of that.
};

}  // namespace lode::paddle_api

struct PD_Tensor {
  std::shared_ptr<lode::paddle_api::Port> port;
};
