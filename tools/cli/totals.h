// The fetches that add up over the batches of an evaluation, as an AUC does.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "executor/scope.h"
#include "framework/program/program.h"

namespace lode::cli {

struct Totals {
  static Totals Of(const Program& program);

  // Forgets the examples of training, which `scope` has counted too.
  absl::Status Clear(Scope& scope) const;
  absl::Status ClearAucs(Scope& scope) const;
  // Without, `auc` is 0 and means nothing.
  bool HasBothClasses(const Scope& scope) const;

  // The last value of one of these covers every batch, so it is reported in place of a mean.
  std::set<std::string> results;
  std::set<std::string> sums;
  std::set<std::string> histograms;      // Of all the AUCs.
  std::optional<std::string> auc;        // The program's first that keeps all batches.
  std::set<std::string> auc_histograms;  // Those of that one.
};

}  // namespace lode::cli
