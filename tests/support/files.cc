#include "tests/support/files.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace lode::test {

TempFolder::TempFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "lode-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ReadWholeFile(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void WriteWholeFile(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::optional<std::filesystem::path> SharedFolder() {
  const char* chosen = std::getenv("LODE_SHARED");
  const std::filesystem::path folder = chosen != nullptr ? chosen : LODE_SHARED_DIR;
  if (std::filesystem::exists(folder / "ops")) return folder;
  EXPECT_EQ(std::getenv("CI"), nullptr) << "CI needs the reference cases in " << folder;
  return std::nullopt;
}

}  // namespace lode::test
