#include "executor/scope.h"

#include <mutex>
#include <utility>

#include "executor/run/scope_state.h"

namespace lode {
namespace {

Tensor DownloadedIfPossible(const Tensor& tensor) {
  return tensor.place().is_gpu() ? tensor.To(CPUPlace()).value_or(tensor) : tensor;
}

}  // namespace

Scope::Scope(TensorMap tensors) : state_(std::make_unique<internal::ScopeState>()) {
  SetAll(std::move(tensors));
}

Scope::~Scope() = default;

void Scope::Set(const std::string& name, Tensor tensor) {
  const std::lock_guard lock(state_->set_mutex());
  internal::ScopeState::Writer(*state_).Set(name, std::move(tensor));
}

void Scope::SetAll(TensorMap tensors) {
  const std::lock_guard lock(state_->set_mutex());
  internal::ScopeState::Writer writer(*state_);
  for (auto& [name, tensor] : tensors) writer.Set(name, std::move(tensor));
}

std::optional<Scope::Variable> Scope::Find(std::string_view name) const {
  std::optional<Variable> found = state_->Find(name);
  if (found) found->tensor = DownloadedIfPossible(found->tensor);
  return found;
}

TensorMap Scope::tensors() const {
  const std::shared_ptr<const internal::Snapshot> now = state_->Read();
  TensorMap tensors;
  for (const auto& [name, variable] : now->variables) {
    tensors.emplace(name, DownloadedIfPossible(variable.tensor));
  }
  return tensors;
}

uint64_t Scope::version() const { return state_->Read()->version; }

}  // namespace lode
