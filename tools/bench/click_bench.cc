// click_bench [ROWS...]: times a training step of the click model on one CPU thread, with a table
// of each size: by default 1,000,000 and 10,000,000 rows. A row and its moments take 192 bytes.

#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "click_model.h"

int main(int argc, char** argv) {
  constexpr int kSteps = 100;
  std::vector<std::string> sizes(argv + 1, argv + argc);
  if (sizes.empty()) sizes = {"1000000", "10000000"};
  for (const std::string& size : sizes) {
    lode::ClickModel model;
    if (!absl::SimpleAtoi(size, &model.rows) || model.rows <= 0) {
      lode::Check(lode::Invalid("expected a number of rows, but got '", size, "'"));
    }
    const double whole = model.MillisecondsPerStep({.threads = 1}, "cpu", kSteps);
    model.layers.clear();
    const double sparse = model.MillisecondsPerStep({.threads = 1}, "cpu", kSteps);
    std::cout << model.rows << " rows: " << whole << " ms a step, and " << sparse
              << " ms without the hidden layers\n";
  }
  return 0;
}
