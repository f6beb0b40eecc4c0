// Streams and events.
#pragma once

#include <memory>

#include "framework/device/backend.h"

namespace lode::cuda {

class Device;

absl::StatusOr<std::unique_ptr<Stream>> MakeStream(Device& device);
absl::StatusOr<std::unique_ptr<Event>> MakeEvent(int device);

}  // namespace lode::cuda
