// Public API: the weights and other variables that last from call to call.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "framework/tensor/tensor.h"

namespace lode {
namespace internal {
class ScopeState;
}

// Thread-safe. Every write gives the variable a new version, and plans key their packed, folded and
// uploaded copies on it, so a run always sees the latest values.
class Scope {
 public:
  struct Variable {
    Tensor tensor;
    uint64_t version;  // Unique in the process, so it tells scopes apart too.
  };

  explicit Scope(TensorMap tensors = {});
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // A step that is under way and writes the variable is run again, on the new value.
  void Set(const std::string& name, Tensor tensor);
  // The same for several variables, of which no run sees only some.
  void SetAll(TensorMap tensors);

  // These give host tensors, which never change afterwards. They share the scope's bytes, so drop
  // them before the next training step, or that must copy what it updates. A variable that lives on
  // a GPU is downloaded; only if that fails is it given as it is.
  std::optional<Variable> Find(std::string_view name) const;
  TensorMap tensors() const;

  // Changes with every write, and is never that of another scope.
  uint64_t version() const;

  internal::ScopeState& state() const { return *state_; }  // For the executor.

 private:
  std::unique_ptr<internal::ScopeState> state_;
};

}  // namespace lode
