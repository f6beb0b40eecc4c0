// Usage: opgen OUTPUT_FOLDER PASSES FAMILY_FOLDER... HEADER...
// Writes the code and the reference page that follow from the op schemas. The headers are those
// that the CUDA plug-in may share with the library, and serve only to tell one build from another.
#include <fstream>
#include <iostream>
#include <sstream>

#include "tools/opgen/check.h"
#include "tools/opgen/schema.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {
namespace {

// Empty if there is no such file.
std::string ContentOf(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Leaves an unchanged file alone, so that a new op rebuilds only its own family.
void Update(const std::filesystem::path& path, const std::string& text) {
  if (text == ContentOf(path)) return;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << text << std::flush;
}

void Generate(const std::filesystem::path& out, const std::filesystem::path& passes_file,
              const std::vector<std::string>& paths) {
  const schema::Passes passes = ReadPasses(passes_file);
  CheckPasses(passes);
  std::vector<Family> families;
  std::string shared_with_plugin;
  for (const std::string& path : paths) {
    if (std::filesystem::is_directory(path)) {
      families.push_back(ReadFamily(path));
    } else {
      shared_with_plugin += ContentOf(path);
    }
  }
  CheckFamilies(families);
  for (const Family& family : families) {
    const std::string args = WriteArgs(family);
    Update(out / family.name / "args.h", args);
    Update(out / family.name / "gradients.h", WriteGradients(family));
    shared_with_plugin += args;
  }
  const size_t hash = std::hash<std::string>()(shared_with_plugin);
  Update(out / "defs.cc", WriteDefs(families));
  Update(out / "schema_hash.cc", WriteLibraryHash(hash));
  Update(out / "cuda_kernels.h", WriteCudaTable(families, hash));
  Update(out / "ops.h", WriteBuilderHeader(families));
  Update(out / "ops.cc", WriteBuilderSource(families));
  Update(out / "passes.h", WritePassHeader(passes));
  Update(out / "passes.cc", WritePassTable(passes));
  Update(out / "pir_rules.cc", WritePirRules(families));
  Update(out / "_schema_tensor.py", WritePython(families, schema::Python::TENSOR));
  Update(out / "_schema_functional.py", WritePython(families, schema::Python::FUNCTIONAL));
  Update(out / "ops.md", WriteReference(families, passes));
}

}  // namespace
}  // namespace lode::opgen

int main(int argc, char** argv) try {
  if (argc < 4)
    throw std::runtime_error("usage: opgen OUTPUT_FOLDER PASSES FAMILY_FOLDER... HEADER...");
  lode::opgen::Generate(argv[1], argv[2], {argv + 3, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::cerr << "opgen: " << error.what() << '\n';
  return 1;
}
