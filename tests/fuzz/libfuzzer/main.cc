// fuzzer --target=NAME [libFuzzer's options] CORPUS...  runs one target.
// fuzzer --seed=FOLDER                                  writes each target's seeds to FOLDER/NAME.
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "absl/strings/strip.h"
#include "framework/base/status.h"
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/targets.h"
#include "tests/support/files.h"

namespace {

using lode::test::FuzzTarget;

const FuzzTarget* chosen = nullptr;

void WriteSeeds(const std::filesystem::path& folder) {
  for (const FuzzTarget& target : lode::test::FuzzTargets()) {
    std::filesystem::create_directories(folder / target.name);
    int count = 0;
    for (const auto& inputs : {target.make_seeds(), target.KeptInputs()}) {
      for (const std::string& input : inputs) {
        lode::test::WriteWholeFile(folder / target.name / lode::Cat("seed-", count++), input);
      }
    }
  }
}

std::string Text(const uint8_t* bytes, size_t size) { return {bytes, bytes + size}; }

size_t CopyIfItFits(const std::string& input, uint8_t* to, size_t room) {
  if (input.size() > room) return 0;
  std::memcpy(to, input.data(), input.size());  // NOLINT(bugprone-not-null-terminated-result)
  return input.size();
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* bytes, size_t size, size_t room);

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (absl::string_view argument : absl::MakeSpan(*argv, *argc)) {
    if (absl::ConsumePrefix(&argument, "--seed=")) {
      WriteSeeds(std::string(argument));
      std::exit(0);
    }
    for (const FuzzTarget& target : lode::test::FuzzTargets()) {
      if (argument == lode::Cat("--target=", target.name)) chosen = &target;
    }
  }
  if (chosen != nullptr) return 0;
  std::cerr << "give --target=NAME, with a name from tests/fuzz/targets.cc\n";
  std::exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  chosen->run(Text(bytes, size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* bytes, size_t size, size_t room, unsigned seed) {
  if (!chosen->mutates_programs) return LLVMFuzzerMutate(bytes, size, room);
  // libFuzzer shows a mutator one input at a time, so an earlier one gives the ops to add.
  static std::string donor;
  const std::string input = Text(bytes, size);
  const std::string mutated = lode::test::MutateProgram(input, donor, seed);
  if (seed % 16 == 0) donor = input;
  return CopyIfItFits(mutated, bytes, room);
}
}
