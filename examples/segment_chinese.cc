// Splits Chinese sentences into words with the segmentation model of Baidu's LAC. docs/models.md
// says where to get it.
//
//   segment_chinese seg_model/ 今天的天气非常好
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "lode/lode.h"

namespace {

namespace fs = std::filesystem;

// Each character is tagged as the beginning, the inside or the end of a word, or as a single one.
enum Tag { kBegin, kInside, kEnd, kSingle };

std::vector<std::string> Characters(const std::string& utf8) {
  std::vector<std::string> characters;
  for (const char byte : utf8) {
    if ((byte & 0xc0) != 0x80 || characters.empty()) characters.emplace_back();
    characters.back() += byte;
  }
  return characters;
}

// LAC's package keeps the model in model/ and the dictionaries in conf/; one flat folder works too.
fs::path Subfolder(const fs::path& folder, const char* name) {
  return fs::is_directory(folder / name) ? folder / name : folder;
}

class Vocabulary {
 public:
  absl::Status Read(const fs::path& folder) {
    std::ifstream words(folder / "word.dic");
    std::string word;
    for (int64_t id = 0; words >> id && words.get() == '\t' && std::getline(words, word);) {
      ids_[word] = id;
    }
    LODE_REQUIRE(ids_.contains(kUnknownWord), "cannot read ", folder / "word.dic");
    // The model knows only the simplified and half-width forms of characters.
    std::ifstream forms(folder / "q2b.dic");
    for (std::string other; std::getline(forms, other, '\t') && std::getline(forms, word);) {
      ids_[other] = Id(word);
    }
    return absl::OkStatus();
  }

  int64_t Id(const std::string& character) const {
    return ids_.at(ids_.contains(character) ? character : kUnknownWord);
  }

 private:
  static constexpr char kUnknownWord[] = "OOV";
  std::map<std::string, int64_t> ids_;
};

absl::Status Segment(const fs::path& folder, const std::vector<std::string>& sentences) {
  LODE_ASSIGN_OR_RETURN(lode::Model model, lode::LoadModel(Subfolder(folder, "model")));
  LODE_ASSIGN_OR_RETURN(const lode::Plan plan, lode::Plan::Compile(model.program));
  lode::Scope scope(std::move(model.weights));
  Vocabulary vocabulary;
  LODE_RETURN_IF_ERROR(vocabulary.Read(Subfolder(folder, "conf")));

  // All the sentences go in one ragged batch, which has a row for each character.
  std::vector<std::vector<int64_t>> ids;
  for (const std::string& sentence : sentences) {
    ids.emplace_back();
    for (const std::string& each : Characters(sentence)) ids.back().push_back(vocabulary.Id(each));
  }
  LODE_ASSIGN_OR_RETURN(const lode::Tensor words, lode::Tensor::FromSequences(ids));
  LODE_ASSIGN_OR_RETURN(const auto outputs, plan.Run(scope, {{"words", words}}));
  LODE_REQUIRE(outputs.size() == 1 && outputs[0].dtype() == lode::DType::kInt64 &&
                   outputs[0].numel() == words.numel(),
               folder, " is not a model that tags each character");

  const int64_t* tag = outputs[0].values<int64_t>().data();
  for (const std::string& sentence : sentences) {
    std::string line;
    for (const std::string& character : Characters(sentence)) {
      if (!line.empty() && (*tag == kBegin || *tag == kSingle)) line += ' ';
      line += character;
      ++tag;
    }
    std::cout << line << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: segment_chinese MODEL_FOLDER [SENTENCE]...\n";
    return 2;
  }
  std::vector<std::string> sentences(argv + 2, argv + argc);
  if (sentences.empty()) sentences = {"今天的天气非常好"};
  const absl::Status status = Segment(argv[1], sentences);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
