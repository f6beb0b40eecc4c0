// Lists the passes of Paddle's that a client names. Lode runs its own, whatever is listed.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "paddle_infer_declare.h"

namespace paddle {

namespace lode_detail = paddle_infer::detail;

class PassStrategy {
 public:
  explicit PassStrategy(PD_Config* config) : config_(config) { Read(); }

  const std::vector<std::string>& AllPasses() const { return passes_; }

  // Throws for a pass that would change the results.
  void InsertPass(size_t index, const std::string& pass) {
    lode_detail::Call(PD_ConfigInsertPass, config_, index, pass.c_str());
    Read();
  }
  void AppendPass(const std::string& pass) { InsertPass(passes_.size(), pass); }

  void DeletePass(const std::string& pass) {
    lode_detail::Call(PD_ConfigDeletePass, config_, pass.c_str());
    Read();
  }
  void ClearPasses() {
    while (!passes_.empty()) DeletePass(passes_.back());
  }
  void SetPasses(const std::vector<std::string>& passes) {
    ClearPasses();
    for (const std::string& pass : passes) AppendPass(pass);
  }

  std::string DebugString() const {
    std::string text;
    for (const std::string& pass : passes_) text += pass + "\n";
    return text;
  }
  void TurnOnDebug() {}

 private:
  void Read() { passes_ = lode_detail::TakeNames(PD_ConfigAllPasses, config_); }

  PD_Config* config_;
  std::vector<std::string> passes_;
};

using PaddlePassBuilder = PassStrategy;

}  // namespace paddle
