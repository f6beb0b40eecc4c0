// file_training [ROWS [HIDDEN...]]: the rate of training from a TSV file, beside that from batches
// in memory. The step has one thread, and the reader that `lode train` uses has another.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "framework/data/dataset.h"
#include "lode/lode.h"
#include "timing.h"

namespace lode {
namespace {

constexpr int kSlots = 26;
constexpr int64_t kCounts = 13;
constexpr double kKeys = 10'000'000;
constexpr int64_t kBatch = 512;
constexpr int kRounds = 5;

// Laid out as Criteo's logs: a label, 13 counts, and 26 ids of eight hexadecimal digits.
void WriteLog(const std::filesystem::path& path, int64_t rows) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> uniform;
  std::ofstream log(path);
  for (int64_t row = 0; row < rows; ++row) {
    log << std::dec << (uniform(random) < 0.25);
    for (int i = 0; i < kCounts; ++i) {
      log << '\t';
      if (uniform(random) > 0.2) log << static_cast<int>(std::pow(1000, uniform(random)));
    }
    for (int slot = 0; slot < kSlots; ++slot) {
      // By Zipf's law, the logarithm of an id's rank is uniform.
      const auto rank = static_cast<uint32_t>(std::pow(kKeys / kSlots, uniform(random)));
      log << '\t' << std::hex << (rank * kSlots + slot) * 2654435761U;
    }
    log << '\n';
  }
  Check(log.flush() ? absl::OkStatus() : Invalid("cannot write ", path));
}

Var Loss(ProgramBuilder& b, const std::vector<int64_t>& hidden) {
  std::vector<Var> columns = {ops::Log(b.Input("dense", {-1, kCounts}) + 1)};
  for (int slot = 1; slot <= kSlots; ++slot) {
    const Var ids = b.HashedInput(Cat("C", slot), {-1, 1});
    columns.push_back(nn::SparseEmbedding(ids, 16, {.weight = {"table"}}));
  }
  Var x = ops::Concat(columns, {.axis = 1});
  for (const int64_t size : hidden) x = ops::Relu(nn::Linear(x, size));
  return ops::Mean(ops::SigmoidCrossEntropyWithLogits(nn::Linear(x, 1), b.Input("label", {-1, 1})));
}

double SecondsOn(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

struct Way {
  const char* name;
  std::function<void()> epoch;
  // Seconds of each round.
  std::vector<double> wall = {};
  std::vector<double> trainer = {};
  std::vector<double> reader = {};
};

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void Measure(const std::string& log, int64_t rows, const std::vector<int64_t>& hidden) {
  ProgramBuilder b;
  const Var loss = Loss(b, hidden);
  optimizer::Minimize(loss, {.rule = optimizer::Adam{.lazy_mode = true}});
  const Program program = Check(b.Build({loss}));
  const Plan plan = Check(Plan::Compile(program, {.threads = 1}));
  Scope scope;
  Check(RunOnce(b.startup(), scope));

  const data::RowSpec spec = Check(data::MakeRowSpec(
      {.columns = "label,dense:13,C1..C26", .missing = "dense=0"}, plan.feeds(), program.feeds));
  const auto read = [&](const data::Batching& how, const std::function<void(TensorMap)>& use) {
    data::Pass pass(Check(data::Dataset::Open({log}, spec, how)));
    while (std::optional<data::Batch> batch = pass.Next()) use(Check(std::move(batch->feeds)));
  };
  const auto step = [&](const TensorMap& feeds) { Check(plan.Run(scope, feeds)); };
  std::vector<TensorMap> batches;
  read({.size = kBatch, .shuffle = true, .seed = 2},
       [&](TensorMap feeds) { batches.push_back(std::move(feeds)); });
  std::vector<Way> ways = {
      {"from memory", [&] { std::ranges::for_each(batches, step); }},
      {"from the file, in order", [&] { read({.size = kBatch}, step); }},
      {"indexed and shuffled", [&] { read({.size = kBatch, .shuffle = true}, step); }}};
  // Every way finds all the keys in the table, and none meets them in the order of their rows.
  read({.size = kBatch, .shuffle = true, .seed = 3}, step);
  for (int round = 0; round < kRounds; ++round) {
    for (Way& way : ways) {
      const double wall = SecondsOn(CLOCK_MONOTONIC);
      const double all = SecondsOn(CLOCK_PROCESS_CPUTIME_ID);
      const double own = SecondsOn(CLOCK_THREAD_CPUTIME_ID);
      way.epoch();
      way.wall.push_back(SecondsOn(CLOCK_MONOTONIC) - wall);
      way.trainer.push_back(SecondsOn(CLOCK_THREAD_CPUTIME_ID) - own);
      way.reader.push_back(
          std::max(SecondsOn(CLOCK_PROCESS_CPUTIME_ID) - all - way.trainer.back(), 0.0));
    }
  }
  std::printf("%-24s %10s %10s %16s %16s %16s\n", "", "rows/s", "of memory", "by trainer's CPU",
              "trainer's us/row", "reader's us/row");
  for (const Way& way : ways) {
    std::printf("%-24s %10.0f %9.0f%% %15.0f%% %16.2f %16.2f\n", way.name, rows / Median(way.wall),
                100 * Median(ways[0].wall) / Median(way.wall),
                100 * Median(ways[0].trainer) / Median(way.trainer),
                1e6 * Median(way.trainer) / rows, 1e6 * Median(way.reader) / rows);
  }
}

}  // namespace
}  // namespace lode

int main(int argc, char** argv) {
  const int64_t rows = argc > 1 ? std::max(std::atoll(argv[1]), 1LL) : 200'000;
  std::vector<int64_t> hidden;
  for (int i = 2; i < argc; ++i) hidden.push_back(std::atoll(argv[i]));
  if (argc <= 1) hidden = {400, 400, 400};
  const std::filesystem::path log =
      std::filesystem::temp_directory_path() / lode::Cat("lode-clicks-", getpid(), ".tsv");
  lode::WriteLog(log, rows);
  lode::Measure(log, rows, hidden);
  std::filesystem::remove(log);
}
