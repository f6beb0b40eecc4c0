// NumPy's .npy files.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "framework/tensor/tensor.h"
#include "tools/cli/formats/request_size.h"

namespace lode::cli {

// Takes either byte order, and C or Fortran order. Refuses values of more than `room` bytes.
absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path, int64_t room = kMaxRequestSize);

// NumPy has no bfloat16, so its bits are written as uint16, as Paddle does.
absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace lode::cli
