#include "tests/support/race_verifier.h"

#include <algorithm>
#include <map>

#include "framework/base/status.h"

namespace lode::test {
namespace {

// For each stream, the last of its steps that is known to have finished.
using Clock = std::map<std::string, int>;

void Learn(Clock& clock, const Clock& from) {
  for (const auto& [stream, step] : from) clock[stream] = std::max(clock[stream], step);
}

struct Access {
  std::string stream;
  int step;
  ByteRange range;
  bool writes;
};

class Verifier {
 public:
  std::optional<std::string> Play(const StepReport& step) {
    clocks_["host"]["host"] = ++now_;
    Touch("host", step.inference_reads, /*writes=*/false);
    // What the host has seen finish precedes all that it issues afterwards.
    Clock& clock = clocks_[step.stream];
    Learn(clock, Clock(clocks_["host"]));
    clock[step.stream] = now_;
    if (step.kind == StepReport::Kind::kRecord) events_[step.event] = clock;
    if (step.kind == StepReport::Kind::kWait) Learn(clock, events_[step.event]);
    Touch(step.stream, step.reads, /*writes=*/false);
    if (step.view) {  // It follows its input, but queues no work for a later step to disturb.
      accesses_.resize(accesses_.size() - step.reads.size());
      return race_;
    }
    Touch(step.stream, step.writes, /*writes=*/true);
    if (step.stream != "host" && step.kind == StepReport::Kind::kLaunch)
      last_launches_[step.stream] = now_;
    if (!race_ && !step.body.empty()) PlayBody(step);
    return race_;
  }

 private:
  static bool UsesGpu(const StepReport& step) {
    return step.stream != "host" || std::ranges::any_of(step.body, UsesGpu);
  }

  // A body has its own memory, but its parent's streams and scratch memory, so those must be idle.
  void PlayBody(const StepReport& step) {
    race_ = FindRace(step.body, step.body_handed);
    for (const auto& [stream, launch] : last_launches_) {
      if (UsesGpu(step) && clocks_["host"][stream] < launch)
        race_ = Cat("the body of step ", now_, " races with step ", launch, " on ", stream);
    }
  }

  void Touch(const std::string& stream, const std::vector<ByteRange>& ranges, bool writes) {
    for (const ByteRange& range : ranges) {
      for (const Access& past : accesses_) {
        const bool overlap = past.range.place == range.place && past.range.begin < range.end &&
                             range.begin < past.range.end;
        if (overlap && (writes || past.writes) && clocks_[stream][past.stream] < past.step) {
          race_ =
              Cat("step ", now_, " on ", stream, " races with step ", past.step, " on ",
                  past.stream, " for bytes ", range.begin, " to ", range.end, " of ", range.place);
        }
      }
      accesses_.push_back({stream, now_, range, writes});
    }
  }

  int now_ = 0;
  std::map<std::string, Clock> clocks_;
  std::map<int, Clock> events_;
  Clock last_launches_;
  std::vector<Access> accesses_;
  std::optional<std::string> race_;
};

}  // namespace

std::optional<std::string> FindRace(const std::vector<StepReport>& steps,
                                    const std::vector<ByteRange>& handed) {
  Verifier verifier;
  for (int run = 0; run < 2; ++run) {
    for (const StepReport& step : steps) {
      if (std::optional<std::string> race = verifier.Play(step)) return race;
    }
    if (std::optional<std::string> race = verifier.Play({.stream = "host", .writes = handed}))
      return race;
  }
  return std::nullopt;
}

}  // namespace lode::test
