// What `lode run` and `lode.load` make of a model that was saved in order to be trained.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/io/model.h"

namespace lode::internal {

// The program's own fetches, or else what it minimizes, if that is one variable.
std::vector<std::string> DefaultFetches(const Program& program);

// Whether `path`, which gave `program`, is a checkpoint or a model that updates its parameters.
bool IsForTraining(const Program& program, const std::filesystem::path& path);

// Keeps only what computes `fetches`, or else the default ones, in test mode.
absl::StatusOr<Model> ForServing(Model model, std::vector<std::string> fetches);

}  // namespace lode::internal
