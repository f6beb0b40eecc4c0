#include "framework/io/pir/pir.h"

#include "framework/base/status.h"

namespace lode {

// The project's JSON library is simdjson, which this layer already links: include <simdjson.h>.
absl::StatusOr<Program> ProgramFromPir(std::string_view /*json*/) {
  return Error(absl::StatusCode::kUnimplemented, "Lode cannot read Paddle 3's JSON yet");
}

}  // namespace lode
