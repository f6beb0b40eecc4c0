// Weights files: tensors end to end, each with its LoD, dtype and shape but not its name.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "framework/io/file.h"
#include "framework/io/table_section.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

// Paddle 2.5 turned many shapes [1] into [], so the two pass for each other.
bool FitsDeclaration(const VarDesc& var, DType dtype, const Shape& shape);
absl::Status CheckWeight(const VarDesc& var, const Tensor& tensor);
// Fails unless each of `vars` has a value that fits it, and so can be saved.
absl::Status CheckWeights(absl::Span<const VarDesc* const> vars, const TensorMap& values);

// The weights that Paddle's fusion of fc has padded. It declares no shape for them.
std::vector<VarDesc*> PaddedWeights(Program& program);

// PaddleSlim declares these as float32 but may save them as int8, or a vector of them as a row.
std::set<std::string> LooselyDeclaredWeights(const Program& program);

// True of a startup program, and of one with no weights: neither needs a weights file.
bool FillsItsOwnWeights(const Program& program);

// For values from a file, where any byte but 0 is true. Leaves other dtypes alone.
void NormaliseBools(Tensor& tensor);

// Such as "'a', 'b' and 7 more".
std::string QuoteSome(const std::vector<std::string>& names, size_t shown = 5);

// Adds to `weights` the tensors of a file that must hold `vars`, in that order, and no more.
// Takes about as much memory as the file has bytes. Errors name the file. `loose` are
// LooselyDeclaredWeights.
absl::Status ReadWeightsFile(const std::filesystem::path& path,
                             absl::Span<const VarDesc* const> vars,
                             const std::set<std::string>& loose, TensorMap& weights,
                             const TableReading& tables = {});

// The same for a file that is open, whose errors do not name it.
absl::Status ReadWeights(InputFile& file, absl::Span<const VarDesc* const> vars,
                         const std::set<std::string>& loose, TensorMap& weights,
                         const TableReading& tables = {});

// Appends a tensor, which may be on any place.
absl::Status WriteWeight(const Tensor& tensor, OutputFile& file);

}  // namespace lode
