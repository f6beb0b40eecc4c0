#include <dlfcn.h>

#include <map>
#include <mutex>

#include "framework/base/status.h"
#include "ops/application/op_library.h"

namespace lode {

absl::StatusOr<std::vector<std::string>> LoadOpLibrary(const std::filesystem::path& file) {
  static std::mutex mutex;
  static auto& loaded = *new std::map<void*, absl::StatusOr<std::vector<std::string>>>;
  const std::lock_guard lock(mutex);
  // Given a bare name, dlopen would search the system's folders and not the working one.
  void* library = dlopen((std::filesystem::path(".") / file).c_str(), RTLD_NOW | RTLD_LOCAL);
  LODE_REQUIRE(library != nullptr, "cannot load the op library ", file, ": ", dlerror());
  if (const auto known = loaded.find(library); known != loaded.end()) return known->second;

  const auto version = reinterpret_cast<int (*)()>(dlsym(library, "lode_op_library_version"));
  const auto define =
      reinterpret_cast<void (*)(std::vector<OpDefinition>&)>(dlsym(library, "lode_op_library"));
  LODE_REQUIRE(version != nullptr && define != nullptr, file,
               " is not an op library; define its ops in LODE_OP_LIBRARY");
  LODE_REQUIRE(version() == kOpLibraryVersion, file,
               " was built for another version of Lode; build it again");
  std::vector<OpDefinition> definitions;
  define(definitions);
  std::vector<std::string> types;
  for (OpDefinition& definition : definitions) {
    types.push_back(definition.type);
    if (const absl::Status added = RegisterOp(std::move(definition)); !added.ok())
      return loaded[library] = InContext(added, file);
  }
  return loaded[library] = types;
}

}  // namespace lode
