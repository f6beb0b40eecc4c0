#include "executor/scope.h"

namespace lode {
namespace {

uint64_t NextVersion() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Scope::Scope(TensorMap tensors) : version_(NextVersion()) {
  for (auto& [name, tensor] : tensors) Set(name, std::move(tensor));
}

void Scope::Set(const std::string& name, Tensor tensor) {
  const std::lock_guard lock(mutex_);
  const uint64_t version = NextVersion();
  variables_.insert_or_assign(name, Variable{std::move(tensor), version});
  version_.store(version, std::memory_order_release);
}

std::optional<Scope::Variable> Scope::Find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = variables_.find(name);
  if (found == variables_.end()) return std::nullopt;
  return found->second;
}

TensorMap Scope::tensors() const {
  const std::lock_guard lock(mutex_);
  TensorMap tensors;
  for (const auto& [name, variable] : variables_) tensors.emplace(name, variable.tensor);
  return tensors;
}

}  // namespace lode
