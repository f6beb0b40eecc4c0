// Each function returns the text of one generated file.
#pragma once

#include <string>
#include <vector>

#include "tools/opgen/schema.h"

namespace lode::opgen {

// ops/<family>/args.h: the typed arguments, and the functions that the family must define.
std::string WriteArgs(const Family& family);
// ops/<family>/gradients.h: the same for Differentiate, and the auxiliary ops' builder functions.
std::string WriteGradients(const Family& family);
std::string WriteAuxiliaryBuilders(const Family& family);
// An OpDef for each op, and the registry of them all.
std::string WriteDefs(const std::vector<Family>& families);
// The definition of SchemaHash. It has a file to itself, since any change to a header changes it.
std::string WriteLibraryHash(size_t schema_hash);
// ops/cuda_kernels.h: the table of CUDA kernels, for the plug-in.
std::string WriteCudaTable(const std::vector<Family>& families, size_t schema_hash);
// ops/ops.h and its source: the builder functions.
std::string WriteBuilderHeader(const std::vector<Family>& families);
std::string WriteBuilderSource(const std::vector<Family>& families);
// ops/passes.h declares the passes' functions, and the table lists them in order.
std::string WritePassHeader(const schema::Passes& passes);
std::string WritePassTable(const schema::Passes& passes);
// The table of Paddle 3's spellings. This and the next throw if a spelling does not fit its op.
std::string WritePirRules(const std::vector<Family>& families);
// The Python functions of one module.
std::string WritePython(const std::vector<Family>& families, schema::Python::Module module);
// The reference page.
std::string WriteReference(const std::vector<Family>& families, const schema::Passes& passes);

inline constexpr char kBanner[] = "// Generated from the schemas in ops/. Do not edit.\n";

}  // namespace lode::opgen
