// Public API: measures of quality that add up over the runs of a program.
#pragma once

#include <string>

#include "framework/builder/program_builder.h"

namespace lode::metric {

struct AucOptions {
  int num_thresholds = 4095;
  int slide_steps = 0;  // How many of the latest batches count; 0 is all.
  // The int64 variables that hold the counts. Setting them to zeros starts again.
  std::string positives = "auc.positives";
  std::string negatives = "auc.negatives";
  Var ins_tag_weight = {};  // A batch is left out if this starts with 0.
};

// The area under the ROC curve, of all the examples so far. The last column of `scores` is the
// probability that the label is positive.
Var Auc(const Var& scores, const Var& labels, const AucOptions& options = {},
        SourceLocation where = {});

}  // namespace lode::metric
