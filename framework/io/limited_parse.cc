#include "framework/io/limited_parse.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <utility>

#include "framework/base/status.h"
#include "framework/io/load_limits.h"

namespace lode {
namespace {

struct WatchedInput final : google::protobuf::io::CopyingInputStream {
  WatchedInput(std::string_view bytes, const google::protobuf::Arena& arena,
               const LoadLimits& limits)
      : rest(bytes), arena(arena), limits(limits) {}

  int Read(void* buffer, int size) override {
    status.Update(CheckParsedSize(arena.SpaceAllocated(), limits));
    if (!status.ok()) return -1;
    const size_t count = rest.copy(static_cast<char*>(buffer), size);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  std::string_view rest;
  const google::protobuf::Arena& arena;
  const LoadLimits& limits;
  absl::Status status;
};

}  // namespace

absl::StatusOr<bool> ParseWithinLimits(std::string_view bytes, const google::protobuf::Arena& arena,
                                       const LoadLimits& limits,
                                       absl::FunctionRef<bool(ProtoInput&)> parse) {
  WatchedInput watched(bytes, arena, limits);
  google::protobuf::io::CopyingInputStreamAdaptor input(&watched);
  const bool parsed = std::in_range<int>(bytes.size()) && parse(input);
  LODE_RETURN_IF_ERROR(watched.status);
  return parsed;
}

absl::StatusOr<bool> ParseWithinLimits(std::string_view bytes, google::protobuf::Message& message,
                                       const LoadLimits& limits) {
  return ParseWithinLimits(bytes, *message.GetArena(), limits, [&](ProtoInput& input) {
    return message.ParseFromBoundedZeroCopyStream(&input, static_cast<int>(bytes.size()));
  });
}

}  // namespace lode
