// Tells from its first bytes what a file is, whatever its name says.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

namespace lode {

enum class Content {
  kBinaryProgram,
  kTextProgram,
  kPirProgram,
  kWeights,
  kCheckpoint,
  kPickle,
  kNpy,
  kOther
};

// Enough for the functions below.
inline constexpr size_t kHeadBytes = 4096;

// A guess: only reading the whole file can tell that it is sound.
Content GuessContent(std::string_view head);

// Says what the file looks like, that `expected` was wanted, and what to do about it.
absl::Status WrongContent(std::string_view head, std::string_view expected);

// Fails as above unless the file begins as `content` does.
absl::Status CheckContent(const std::filesystem::path& path, Content content,
                          std::string_view expected);

}  // namespace lode
