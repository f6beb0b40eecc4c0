// Two bytes of protobuf can ask for a message of 300, so a file's size does not bound its parsing.
#pragma once

#include <google/protobuf/io/zero_copy_stream.h>
#include <google/protobuf/message.h>

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/io/model.h"

namespace lode {

using ProtoInput = google::protobuf::io::ZeroCopyInputStream;

// Has `parse` read `bytes`, and returns what it does. Fails, having cut the input short, once
// `arena` has grown past the limits.
absl::StatusOr<bool> ParseWithinLimits(std::string_view bytes, const google::protobuf::Arena& arena,
                                       const LoadLimits& limits,
                                       absl::FunctionRef<bool(ProtoInput&)> parse);

// The same for the binary form of a `message` that is on an arena.
absl::StatusOr<bool> ParseWithinLimits(std::string_view bytes, google::protobuf::Message& message,
                                       const LoadLimits& limits);

}  // namespace lode
