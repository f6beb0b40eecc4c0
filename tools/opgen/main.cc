// Usage: opgen OUTPUT_FOLDER FAMILY_FOLDER...
// Writes the code and the reference page that follow from the op schemas.
#include <fstream>
#include <iostream>
#include <iterator>

#include "tools/opgen/schema.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {
namespace {

// Leaves an unchanged file alone, so that a new op rebuilds only its own family.
void Update(const std::filesystem::path& path, const std::string& text) {
  std::ifstream old(path);
  if (text == std::string(std::istreambuf_iterator<char>(old), {})) return;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << text << std::flush;
}

void Generate(const std::filesystem::path& out, const std::vector<std::string>& folders) {
  std::vector<Family> families;
  std::string all_args;
  for (const std::string& folder : folders) {
    const Family& family = families.emplace_back(ReadFamily(folder));
    const std::string args = WriteArgs(family);
    Update(out / family.name / "args.h", args);
    Update(out / family.name / "gradients.h", WriteGradients(family));
    all_args += args;
  }
  const size_t schema_hash = std::hash<std::string>()(all_args);
  Update(out / "defs.cc", WriteDefs(families, schema_hash));
  Update(out / "cuda_kernels.h", WriteCudaTable(families, schema_hash));
  Update(out / "ops.h", WriteBuilderHeader(families));
  Update(out / "ops.cc", WriteBuilderSource(families));
  Update(out / "attr_table.h", WriteAttrTable(families));
  Update(out / "ops.md", WriteReference(families));
}

}  // namespace
}  // namespace lode::opgen

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: opgen OUTPUT_FOLDER FAMILY_FOLDER...");
  lode::opgen::Generate(argv[1], {argv + 2, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::cerr << "opgen: " << error.what() << '\n';
  return 1;
}
