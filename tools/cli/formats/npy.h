// NumPy's .npy files.
#pragma once

#include <filesystem>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/tensor/tensor.h"
#include "tools/cli/formats/request_size.h"

namespace lode::cli {

// Takes either byte order, and C or Fortran order. With a `dtype`, the numbers are converted to it
// as they would be from JSON. Refuses values of more than `room` bytes, before or after that.
absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path,
                               std::optional<DType> dtype = std::nullopt,
                               int64_t room = kMaxRequestSize);

// The same for a file of `size` bytes that `read` gives in order, as a member of an archive is.
using ReadBytes = absl::FunctionRef<absl::Status(void* to, size_t bytes)>;
absl::StatusOr<Tensor> ReadNpyFrom(ReadBytes read, uint64_t size, std::optional<DType> dtype,
                                   int64_t room);

// NumPy has no bfloat16, so its bits are written as uint16, as Paddle does.
absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace lode::cli
