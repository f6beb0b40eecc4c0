// Prints how memory behaves over many requests of many shapes, and how time and memory grow with
// the number of ops, the batch and the length of sequences. Times are the process's CPU time.
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iostream>
#include <random>

#include "absl/strings/str_format.h"
#include "lode/lode.h"

namespace lode {
namespace {

constexpr int kVocabulary = 1000;
constexpr int kMaxSequences = 20;
constexpr int kMaxLength = 100;

void PrintMemory(const std::string& when) {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  std::cout << absl::StreamFormat("%-18s %12.2f %12.2f\n", when, GetMemoryStats().host_bytes / 1e6,
                                  pages * sysconf(_SC_PAGESIZE) / 1e6);
}

// Every count of sequences with every greatest length, in a scattered order.
absl::StatusOr<Tensor> Request(int number, std::mt19937& random) {
  const int shape = static_cast<int>(int64_t{number} * 769 % (kMaxSequences * kMaxLength));
  const int longest = 1 + shape / kMaxSequences;
  std::vector<std::vector<int64_t>> sequences(1 + shape % kMaxSequences);
  for (std::vector<int64_t>& words : sequences) {
    words.resize(&words == sequences.data() ? longest : 1 + random() % longest);
    for (int64_t& word : words) word = static_cast<int64_t>(random() % kVocabulary);
  }
  return Tensor::FromSequences(sequences);
}

absl::Status ServeRequests() {
  ProgramBuilder b;
  const Var words = b.Input("words", {-1, 1}, DType::kInt64, /*lod_level=*/1);
  const Var vectors = nn::Embedding(words, kVocabulary, 64);
  const Var windows = ops::Relu(nn::SequenceConv(vectors, 64, /*window=*/3));
  const Var kept = ops::MaskedSelect(windows, ops::GreaterThan(windows, vectors));
  const Var pooled = ops::SequencePool(ops::ElementwiseSub(windows, ops::Mean(kept)));
  LODE_ASSIGN_OR_RETURN(const Program program, b.Build({ops::Softmax(nn::Linear(pooled, 4))}));
  Scope scope;
  LODE_RETURN_IF_ERROR(RunOnce(b.startup(), scope).status());
  LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(program, {.threads = 1}));

  std::cout << absl::StreamFormat("%-18s %12s %12s\n", "after", "counted MB", "resident MB");
  std::mt19937 random(1);
  for (int done = 1; done <= 100'000; ++done) {
    LODE_ASSIGN_OR_RETURN(const Tensor request, Request(done - 1, random));
    LODE_RETURN_IF_ERROR(plan.Run(scope, {{"words", request}}).status());
    if (done == 1 || done == 2000 || done % 25'000 == 0) PrintMemory(Cat(done, " requests"));
  }
  plan.Trim();
  PrintMemory("Trim");
  return absl::OkStatus();
}

// Returns the seconds since it was last called.
double Lap() {
  static std::clock_t last = 0;
  const std::clock_t start = std::exchange(last, std::clock());
  return static_cast<double>(last - start) / CLOCKS_PER_SEC;
}

absl::Status TimeLayers(int layers, bool train) {
  Lap();
  ProgramBuilder b;
  const Var input = b.Input("x", {-1, 8});
  Var x = input;
  for (int i = 0; i < layers; ++i) x = ops::ElementwiseAdd(ops::Tanh(nn::Linear(x, 8)), input);
  const Var loss = ops::Mean(x);
  if (train) optimizer::Minimize(loss, {});
  LODE_ASSIGN_OR_RETURN(const Program program, b.Build({loss}));
  const double build = Lap();
  Scope scope;
  LODE_RETURN_IF_ERROR(RunOnce(b.startup(), scope).status());
  const double startup = Lap();
  LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(program, {.threads = 1}));
  const double compile = Lap();
  LODE_ASSIGN_OR_RETURN(const Tensor feed,
                        Tensor::FromValues<float>({1, 8}, std::vector<float>(8)));
  LODE_RETURN_IF_ERROR(plan.Run(scope, {{"x", feed}}).status());
  const double first = Lap();
  LODE_RETURN_IF_ERROR(plan.Run(scope, {{"x", feed}}).status());
  const double second = Lap();
  const size_t ops = program.blocks[0].ops.size();
  std::cout << absl::StreamFormat("%-9s %7d", train ? "training" : "inference", ops);
  for (const double seconds : {build, startup, compile, first, second}) {
    std::cout << absl::StreamFormat(" %9.2f", seconds * 1e6 / ops);
  }
  std::cout << std::endl;
  return absl::OkStatus();
}

absl::Status TimeBatch(const Plan& plan, Scope& scope, int sequences, int length) {
  constexpr int kWordsTimed = 320'000;
  const int words = sequences * length;
  std::vector<std::vector<int64_t>> ids(sequences, std::vector<int64_t>(length));
  std::mt19937 random(1);
  for (std::vector<int64_t>& sequence : ids) {
    for (int64_t& id : sequence) id = static_cast<int64_t>(random() % kVocabulary);
  }
  LODE_ASSIGN_OR_RETURN(const Tensor feed, Tensor::FromSequences(ids));
  for (int run = -1; run < kWordsTimed / words; ++run) {
    if (run == 0) Lap();  // The one before takes the memory.
    LODE_RETURN_IF_ERROR(plan.Run(scope, {{"words", feed}}).status());
  }
  const double seconds = Lap();
  const size_t held = GetMemoryStats().host_bytes;
  plan.Trim();
  std::cout << absl::StreamFormat(" %9d %7d %9.2f %10d", sequences, length,
                                  seconds * 1e6 / kWordsTimed,
                                  (held - GetMemoryStats().host_bytes) / words)
            << std::endl;
  return absl::OkStatus();
}

absl::Status TimeBatches(bool train) {
  ProgramBuilder b;
  const Var vectors =
      nn::Embedding(b.Input("words", {-1, 1}, DType::kInt64, /*lod_level=*/1), kVocabulary, 32);
  const Var states = nn::DynamicGru(nn::SequenceConv(vectors, 3 * 32, /*window=*/3), 32);
  const Var pooled = ops::SequencePool(nn::DynamicLstm(nn::Linear(states, 4 * 32), 32).hidden);
  const Var loss = ops::Mean(nn::Linear(pooled, 4));
  if (train) optimizer::Minimize(loss, {});
  LODE_ASSIGN_OR_RETURN(const Program program, b.Build({loss}));
  Scope scope;
  LODE_RETURN_IF_ERROR(RunOnce(b.startup(), scope).status());
  LODE_ASSIGN_OR_RETURN(const Plan plan, Plan::Compile(program, {.threads = 1}));
  for (const auto& [sequences, length] :
       {std::pair(32, 50), {320, 50}, {3200, 50}, {32, 500}, {32, 5000}}) {
    std::cout << (train ? "training " : "inference");
    LODE_RETURN_IF_ERROR(TimeBatch(plan, scope, sequences, length));
  }
  return absl::OkStatus();
}

absl::Status Run(std::string_view part) {
  LODE_REQUIRE(part == "memory" || part == "ops" || part == "feeds",
               "usage: endurance memory|ops|feeds");
  if (part == "memory") return ServeRequests();
  if (part == "feeds") {
    std::cout << "          sequences  length us a word  B a word\n";
    LODE_RETURN_IF_ERROR(TimeBatches(/*train=*/false));
    return TimeBatches(/*train=*/true);
  }
  std::cout << "us for each op   ops     build   startup   compile first run  next run\n";
  for (const bool train : {false, true}) {
    for (const int layers : {100, 1000, 10'000}) LODE_RETURN_IF_ERROR(TimeLayers(layers, train));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace lode

int main(int argc, char** argv) {
  const absl::Status status = lode::Run(argc == 2 ? argv[1] : "");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
