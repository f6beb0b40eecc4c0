#include "executor/run/feeds.h"

#include <algorithm>
#include <map>
#include <optional>

#include "framework/base/status.h"
#include "framework/distributed/empty_share.h"
#include "framework/graph/communication.h"
#include "framework/io/weights.h"

namespace lode::internal {
namespace {

absl::Status CheckFeed(const VarDesc& var, const Tensor& tensor) {
  LODE_REQUIRE(tensor.dtype() == var.dtype, "it is ", tensor.dtype(), ", but the program takes ",
               var.dtype, "; convert it");
  LODE_REQUIRE(tensor.shape().rank() == var.shape.rank(), "it has shape ", tensor.shape(),
               ", of rank ", tensor.shape().rank(), ", but the program takes rank ",
               var.shape.rank(), ", declared as ", var.shape, "; reshape it");
  LODE_REQUIRE(!var.exact || Compatible(tensor.shape(), var.shape), "it has shape ", tensor.shape(),
               ", but the program takes ", var.shape, ", where -1 is any size");
  const int levels = tensor.lod().levels();
  // Old files leave out the LoD level of inputs that do take offsets.
  if (levels == var.lod_level || (var.lod_level == 0 && !var.exact)) return absl::OkStatus();
  LODE_REQUIRE(levels > 0, "it is a plain tensor, but the program takes sequences with LoD level ",
               var.lod_level, "; give it offsets, or feed nested lists");
  return Invalid("it has ", levels, levels == 1 ? " LoD level" : " LoD levels",
                 ", but the program takes ", var.lod_level);
}

}  // namespace

FeedBinder::FeedBinder(const Program& program, const Routine& routine)
    : is_one_rank_(std::ranges::any_of(routine.graph().nodes(), Communicates)) {
  std::map<std::string, int> indices;
  std::vector<std::string> names = program.feeds;
  for (const std::string& name : names) indices[name] = -1;
  const std::vector<Value*>& feeds = routine.graph().feeds();
  for (int i = 0; i < std::ssize(feeds); ++i) {
    if (!routine.schedule().feeds[i]) continue;
    if (indices.insert_or_assign(feeds[i]->name, i).second) names.push_back(feeds[i]->name);
  }
  for (const auto& [name, index] : indices) {
    by_name_.push_back({index >= 0 ? *program.FindVar(name) : VarDesc{name}, index});
  }
  for (const std::string& name : names) {
    if (std::exchange(indices[name], -1) >= 0) needed_.push_back(*program.FindVar(name));
  }
}

absl::Status FeedBinder::Bind(const TensorMap& feeds, bool allow_missing,
                              absl::FunctionRef<absl::Status(int, const Tensor&)> take) const {
  // Both are sorted by name.
  auto given = feeds.begin();
  const VarDesc* missing = nullptr;
  for (const auto& [var, index] : by_name_) {
    if (given == feeds.end() || given->first != var.name) {
      if (index >= 0 && missing == nullptr) missing = &var;
      continue;
    }
    const Tensor& fed = (given++)->second;
    if (index < 0) continue;
    std::optional<Tensor> empty_share;
    if (is_one_rank_ && fed.lod().empty() && fed.shape().rank() > 0 && fed.shape()[0] == 0) {
      empty_share = NoSequences(fed, var.lod_level);
    }
    const Tensor& tensor = empty_share ? *empty_share : fed;
    LODE_RETURN_IF_ERROR(InContext(CheckFeed(var, tensor), "feed '", var.name, "'"));
    LODE_RETURN_IF_ERROR(take(index, tensor));
  }
  LODE_REQUIRE(given == feeds.end(), "the program has no feed '", given->first, "'; it takes ",
               NeededNames());
  LODE_REQUIRE(missing == nullptr || allow_missing, "feed '", missing->name, "' (", *missing,
               ") is missing; the program takes ", NeededNames());
  return absl::OkStatus();
}

std::string FeedBinder::NeededNames() const {
  std::vector<std::string> names;
  names.reserve(needed_.size());
  for (const VarDesc& var : needed_) names.push_back(var.name);
  return names.empty() ? "none" : QuoteSome(names, /*shown=*/10);
}

}  // namespace lode::internal
