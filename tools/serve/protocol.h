// The bodies of KServe's v2 protocol with its binary tensor extension, and of the CLI's requests.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/tensor/tensor.h"
#include "tools/serve/http/message.h"
#include "tools/serve/loaded_model.h"

namespace lode::serve {

// Ends the name of the tensor that holds another's offsets.
inline constexpr std::string_view kLodSuffix = ".lod";

// What the reply must hold.
struct Wanted {
  struct Output {
    size_t index = 0;
    bool offsets = false;
    bool binary = false;
  };

  std::optional<std::string> id = {};
  std::vector<Output> outputs = {};
};

struct Inference {
  TensorMap feeds;
  Wanted wanted = {};
  std::optional<Clock::duration> timeout = {};
};

// The protocol's name for the elements of an input or a result, such as "FP32".
std::string_view DatatypeOf(DType dtype, InputKind kind = InputKind::kNumbers);

// `json_length` is the value of kJsonLengthHeader, or empty.
absl::StatusOr<Inference> ReadInferRequest(std::string_view body, std::string_view json_length,
                                           const Interface& model);
HttpReply InferReply(const Interface& model, const Wanted& wanted,
                     const std::vector<Tensor>& results);

// As `lode run --input` reads, and as its --json writes.
absl::StatusOr<Inference> ReadRunRequest(std::string_view body, const Interface& model);
HttpReply RunReply(const Interface& model, const std::vector<Tensor>& results);

HttpReply ServerMetadata();
HttpReply ModelMetadata(const Interface& model);
HttpReply ModelReady(const Interface& model);

}  // namespace lode::serve
