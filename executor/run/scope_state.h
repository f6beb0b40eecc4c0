// The inside of a Scope: what calls read without copying, and update in place.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "executor/scope.h"

namespace lode::internal {

// A scope's variables at one time. They do not change while anyone but the scope holds this, and
// two snapshots of one version are one object, so pointers into it last from call to call.
struct Snapshot {
  uint64_t version = 0;
  std::map<std::string, Scope::Variable, std::less<>> variables;
};

class ScopeState {
 public:
  // Keeps everyone else out of the scope while it lives.
  class Writer {
   public:
    explicit Writer(ScopeState& state) : state_(state), lock_(state.mutex_) {}

    // Whether `snapshot` is the latest, and has no holder but the scope and the caller.
    bool IsOnlyReader(const std::shared_ptr<const Snapshot>& snapshot) const;
    bool ChangedSince(const Snapshot& earlier, const std::string& name) const;
    void Set(const std::string& name, Tensor tensor);
    // Shows `take` the variables, and then leaves the scope empty. If that fails, they all stay.
    absl::Status TakeAll(absl::FunctionRef<absl::Status(const Snapshot&)> take);
    // Gives a variable, if there is one, a new version for the bytes that it has.
    void MarkChanged(const std::string& name);

   private:
    ScopeState& state_;
    std::lock_guard<std::mutex> lock_;
  };

  ScopeState();

  std::shared_ptr<const Snapshot> Read() const;
  std::optional<Scope::Variable> Find(std::string_view name) const;

  // Held for the whole of a run that writes, so that no run's writes are lost to another's.
  // Recursive, since a signal handler may start a run from inside should_stop.
  std::recursive_mutex& write_mutex() { return write_mutex_; }
  // Held by Scope::Set, and by a step that is being repeated. It is taken after `write_mutex`.
  std::mutex& set_mutex() { return set_mutex_; }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Snapshot> latest_;
  std::recursive_mutex write_mutex_;
  std::mutex set_mutex_;
};

// Whether `pointer` has just so many holders. If so, all that its earlier holders did is visible.
template <class T>
bool HasHolders(const std::shared_ptr<T>& pointer, int count) {
  // Dropping a copy, unlike use_count alone, synchronises with a thread that dropped another.
  return pointer.use_count() == count && std::shared_ptr<T>(pointer).use_count() == count + 1;
}

}  // namespace lode::internal
