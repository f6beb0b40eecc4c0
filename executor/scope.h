// Public API: the weights and other variables that last from call to call.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "framework/tensor/tensor.h"

namespace lode {

// Thread-safe. Every write gives the variable a new version, and plans key their packed, folded and
// uploaded copies on it, so a run always sees the latest values.
class Scope {
 public:
  struct Variable {
    Tensor tensor;
    uint64_t version;  // Unique in the process, so it tells scopes apart too.
  };

  explicit Scope(TensorMap tensors = {});
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  void Set(const std::string& name, Tensor tensor);
  std::optional<Variable> Find(std::string_view name) const;
  // Cheap: the tensors share their bytes with the scope's.
  TensorMap tensors() const;

  // Changes with every write, and is never that of another scope.
  uint64_t version() const { return version_.load(std::memory_order_acquire); }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Variable, std::less<>> variables_;
  std::atomic<uint64_t> version_;
};

}  // namespace lode
