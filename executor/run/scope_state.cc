#include "executor/run/scope_state.h"

#include <atomic>
#include <utility>

namespace lode::internal {
namespace {

uint64_t NextVersion() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

ScopeState::ScopeState() : latest_(std::make_shared<Snapshot>(Snapshot{NextVersion()})) {}

std::shared_ptr<const Snapshot> ScopeState::Read() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

std::optional<Scope::Variable> ScopeState::Find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = latest_->variables.find(name);
  if (found == latest_->variables.end()) return std::nullopt;
  return found->second;
}

bool ScopeState::Writer::IsOnlyReader(const std::shared_ptr<const Snapshot>& snapshot) const {
  return snapshot == state_.latest_ && HasHolders(snapshot, 2);
}

bool ScopeState::Writer::ChangedSince(const Snapshot& earlier, const std::string& name) const {
  if (&earlier == state_.latest_.get()) return false;
  const auto version_in = [&](const Snapshot& snapshot) {
    const auto found = snapshot.variables.find(name);
    return found == snapshot.variables.end() ? 0 : found->second.version;
  };
  return version_in(earlier) != version_in(*state_.latest_);
}

void ScopeState::Writer::Set(const std::string& name, Tensor tensor) {
  std::shared_ptr<Snapshot>& latest = state_.latest_;
  if (!HasHolders(latest, 1)) latest = std::make_shared<Snapshot>(*latest);
  latest->version = NextVersion();
  latest->variables.insert_or_assign(name, Scope::Variable{std::move(tensor), latest->version});
}

absl::Status ScopeState::Writer::TakeAll(absl::FunctionRef<absl::Status(const Snapshot&)> take) {
  auto empty = std::make_shared<Snapshot>(Snapshot{NextVersion()});
  absl::Status taken = take(*state_.latest_);
  if (taken.ok()) state_.latest_ = std::move(empty);
  return taken;
}

void ScopeState::Writer::MarkChanged(const std::string& name) {
  const auto found = state_.latest_->variables.find(name);
  if (found != state_.latest_->variables.end()) Set(name, found->second.tensor);
}

}  // namespace lode::internal
