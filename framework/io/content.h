// Tells from its first bytes what a file is, whatever its name says.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/io/file.h"

namespace lode {

enum class Content {
  kBinaryProgram,
  kTextProgram,
  kPirProgram,
  kWeights,
  kCheckpoint,
  kPickle,
  kNpy,
  kImage,
  kStandIn,  // What a download may give for a model: an archive, a pointer or another format.
  kOther
};

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::string_view kZipMagic = "PK\x03\x04";
// The whole of a program file while a save replaces the weights beside it.
inline constexpr std::string_view kUnfinishedSave = "Lode did not finish saving this model.\n";

// Enough of the start of a file for the functions below. Leaves the file at its start.
absl::StatusOr<std::string> ReadHead(InputFile& file);

// A guess: only reading the whole file can tell that it is sound.
Content GuessContent(std::string_view head);
// kOther if the file cannot be read.
Content ContentOfFile(const std::filesystem::path& path);

// Says what the file looks like, that `expected` was wanted, and what to do about it.
absl::Status WrongContent(std::string_view head, std::string_view expected);
absl::Status WrongFile(const std::filesystem::path& path,
                       std::string_view expected);  // And names it.

// Fails as above unless the file begins as `content` does.
absl::StatusOr<InputFile> OpenAs(const std::filesystem::path& path, Content content,
                                 std::string_view expected);

}  // namespace lode
