#include "tests/support/programs.h"

namespace lode::test {

Runnable::Runnable(const Program& program, const Program& startup, const CompileOptions& options)
    : plan(Must(Plan::Compile(program, options))) {
  Must(RunOnce(startup, scope));
}

testing::AssertionResult AllNear(const std::vector<Tensor>& got,
                                 const std::vector<Tensor>& expected, Tolerance tolerance) {
  if (got.size() != expected.size()) return testing::AssertionFailure() << got.size() << " results";
  for (size_t i = 0; i < got.size(); ++i) {
    testing::AssertionResult near = Near(got[i], expected[i], tolerance);
    if (!near) return near << " in result " << i;
  }
  return testing::AssertionSuccess();
}

std::vector<std::string> Outline(const std::vector<StepReport>& steps) {
  std::vector<std::string> lines;
  for (const StepReport& step : steps) {
    if (step.kind == StepReport::Kind::kLaunch) lines.push_back(Cat(step.kernel, "@", step.place));
    if (step.kind == StepReport::Kind::kCopy) lines.push_back(Cat(step.from, ">", step.to));
  }
  return lines;
}

}  // namespace lode::test
