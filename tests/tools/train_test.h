// Small training programs for the tests of `lode train`.
#pragma once

#include <string>
#include <vector>

#include "lode/lode.h"
#include "tests/tools/cli_test.h"

namespace lode::test {

// The number after the last of some keys, in order.
inline double NumberAfter(const std::string& line, const Arguments& keys) {
  size_t at = 0;
  for (const std::string& key : keys) at = line.find('"' + key + "\": ", at) + key.size() + 4;
  return std::stod(line.substr(at));
}

inline std::vector<double> Numbers(const Outcome& outcome, const std::string& key) {
  EXPECT_TRUE(Ended(outcome, 0));
  std::vector<double> numbers;
  for (const std::string& line : outcome.lines()) numbers.push_back(NumberAfter(line, {key}));
  return numbers;
}

class Train : public CliTest {
 protected:
  // The loss is the mean of w * x, where w starts as 1. Example i has x = i + 1.
  void SaveLine(double rate, int examples) {
    ProgramBuilder builder;
    const Var w = builder.Parameter({1}, DType::kFloat32, {"w", Initializer::Constant(1)});
    const Var loss = ops::Mean(builder.Input("x", {-1, 1}) * w);
    optimizer::Minimize(loss, {.learning_rate = rate});
    SaveWithState(initial_, builder);
    loss_ = loss.name();
    std::string lines;
    for (int i = 1; i <= examples; ++i) lines += Cat(R"({"feeds": {"x": [)", i, "]}}\n");
    File("data", lines);
  }

  // Learns the sum of 11 sequences' ids, with dropout, Adam and a schedule.
  void SaveRagged() {
    ProgramBuilder builder;
    const Var ids = builder.Input("ids", {-1}, DType::kInt64, /*lod_level=*/1);
    const Var rows = ops::LookupTable(builder.Parameter({5, 8}), ids, {.is_sparse = true});
    const Var guess = nn::Linear(ops::Dropout(ops::SequencePool(rows), {.dropout_prob = 0.1F}), 1);
    guess_ = guess.name();
    const Var loss = ops::Mean(ops::Square(guess - builder.Input("sum", {-1, 1})));
    optimizer::Minimize(loss,
                        {.rule = optimizer::Adam{},
                         .learning_rate = lr::Exponential(lr::CountSteps(builder), 0.05, 0.99)});
    SaveWithState(initial_, builder, {loss});
    std::string lines;
    for (int i = 0; i < 11; ++i) {
      lines += Cat(R"({"feeds": {"ids": [[)", i % 5, i % 2 == 0 ? "" : ", 3", R"(]], "sum": [)",
                   i % 5 + i % 2 * 3, "]}}\n");
    }
    File("data", lines);
  }

  Arguments Command(const Arguments& flags) const {
    Arguments command = {LODE_CLI, "train", initial_, "--input", folder_ / "data"};
    command.insert(command.end(), flags.begin(), flags.end());
    return command;
  }

  Outcome Run(const Arguments& flags) const { return Process(Command(flags)).Finish(); }

  static float Weight(const std::string& prefix) {
    return Must(LoadModel(prefix)).weights.at("w").values<float>()[0];
  }

  static void ExpectSameState(const std::string& prefix, const std::string& other) {
    const TensorMap expected = Must(LoadModel(other)).weights;
    for (const auto& [name, tensor] : Must(LoadModel(prefix)).weights) {
      EXPECT_TRUE(Near(tensor, expected.at(name), {0, 0})) << name;
    }
  }

  const std::string initial_ = folder_ / "initial";
  const std::string trained_ = initial_ + "-trained";
  std::string loss_;
  std::string guess_;
};

}  // namespace lode::test
