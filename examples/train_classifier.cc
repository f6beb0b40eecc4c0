// Builds a program that trains a classifier of sentences, and saves it, with some examples, for
// `lode train`. `make demo` does the rest.
//
//   train_classifier out
//   lode train out/initial --input out/train.jsonl --eval out/test.jsonl --epochs 3
#include <fstream>
#include <iostream>
#include <random>

#include "lode/lode.h"

namespace {

namespace nn = lode::nn;
namespace ops = lode::ops;

// In this language word 0 is "not", 1 to 4 praise, 5 to 8 blame, and the rest say nothing.
constexpr int kVocabulary = 100;
constexpr int kWidth = 16;

absl::Status WriteExamples(const std::filesystem::path& path, int count, int seed) {
  std::mt19937 random(seed);
  const auto filler = [&] { return 9 + random() % (kVocabulary - 9); };
  std::ofstream file(path);
  for (int i = 0; i < count; ++i) {
    const bool negated = random() % 2 == 0;
    const auto verdict = 1 + random() % 8;
    file << R"({"feeds": {"words": [[)";
    for (auto before = random() % 6; before > 0; --before) file << filler() << ", ";
    file << (negated ? "0, " : "") << verdict;
    for (auto after = random() % 6; after > 0; --after) file << ", " << filler();
    file << R"(]], "liked": [)" << ((verdict <= 4) != negated ? 1 : 0) << "]}}\n";
  }
  LODE_REQUIRE(file.flush(), "cannot write ", path);
  return absl::OkStatus();
}

absl::Status Prepare(const std::filesystem::path& folder) {
  lode::ProgramBuilder builder;
  const lode::Var words = builder.Input("words", {-1, 1}, lode::DType::kInt64, /*lod_level=*/1);
  const lode::Var liked = builder.Input("liked", {-1, 1}, lode::DType::kInt64);
  lode::Var vectors;
  {
    // The table and its optimizer state stay on the host, and a step touches only its own rows.
    const lode::DeviceGuard guard(builder, "cpu");
    vectors = nn::Embedding(words, kVocabulary, kWidth, {.weight = {"table"}, .is_sparse = true});
  }
  const lode::Var states = nn::DynamicGru(nn::Linear(vectors, 3 * kWidth), kWidth);
  const lode::Var sentences = ops::SequencePool(states, {.pooltype = "MAX"});
  const lode::Var scores = nn::Linear(ops::Dropout(sentences, {.dropout_prob = 0.1F}), 2);
  const lode::Var probabilities = ops::Softmax(scores);
  const lode::Var loss = ops::Mean(ops::SoftmaxWithCrossEntropy(scores, liked).loss);

  const lode::Var rate = lode::lr::Cosine(lode::lr::CountSteps(builder), 0.02, /*steps=*/400);
  lode::optimizer::Minimize(
      loss, {.rule = lode::optimizer::Adam{.lazy_mode = true}, .learning_rate = rate});
  LODE_ASSIGN_OR_RETURN(const lode::Program program, builder.Build({loss}));

  // Running a Plan of `program` on this scope would take a step. Here `lode train` will do that.
  lode::Scope scope;
  LODE_RETURN_IF_ERROR(lode::RunOnce(builder.startup(), scope).status());
  LODE_RETURN_IF_ERROR(lode::SaveCheckpoint(folder / "initial", program, scope));
  LODE_RETURN_IF_ERROR(WriteExamples(folder / "train.jsonl", 2000, /*seed=*/1));
  LODE_RETURN_IF_ERROR(WriteExamples(folder / "test.jsonl", 200, /*seed=*/2));
  std::cout << "saved " << (folder / "initial").string() << ", whose probabilities are "
            << probabilities.name() << '\n';
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: train_classifier FOLDER\n";
    return 2;
  }
  const absl::Status status = Prepare(argv[1]);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
