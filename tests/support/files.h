// Folders for tests.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace lode::test {

// A new, empty folder, removed with all that is in it.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string ReadWholeFile(const std::filesystem::path& path);
void WriteWholeFile(const std::filesystem::path& path, const std::string& bytes);

// The reference models and cases: LODE_SHARED if set, else ../shared beside the checkout. Where
// that is absent the test should GTEST_SKIP; in CI its absence also fails the test.
std::optional<std::filesystem::path> SharedFolder();

}  // namespace lode::test
