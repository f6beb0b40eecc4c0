#include "framework/table/keyed_table.h"

#include <mutex>
#include <shared_mutex>
#include <unordered_set>

namespace lode::internal {
namespace {

// A kernel sees only an address, and a program file may give it any tensor in place of a table.
struct LiveTables {
  static LiveTables& Get() {
    static auto& live = *new LiveTables;
    return live;
  }

  std::shared_mutex mutex;
  std::unordered_set<const void*> addresses;
};

void DeleteTable(std::byte* address) {
  {
    LiveTables& live = LiveTables::Get();
    const std::lock_guard lock(live.mutex);
    live.addresses.erase(address);
  }
  delete reinterpret_cast<KeyedTable*>(address);
}

}  // namespace

const KeyedTable* KeyedTable::Of(const Tensor& tensor) {
  return tensor.numel() == 0 ? At(tensor.data()) : nullptr;
}

const KeyedTable* KeyedTable::At(const void* data) {
  LiveTables& live = LiveTables::Get();
  const std::shared_lock lock(live.mutex);
  return live.addresses.contains(data) ? static_cast<const KeyedTable*>(data) : nullptr;
}

Tensor KeyedTable::AsTensor(std::unique_ptr<KeyedTable> table) {
  const Shape shape = {0, table->width()};
  const std::shared_ptr<std::byte> owner(reinterpret_cast<std::byte*>(table.release()),
                                         DeleteTable);
  {
    LiveTables& live = LiveTables::Get();
    const std::lock_guard lock(live.mutex);
    live.addresses.insert(owner.get());
  }
  return Tensor::FromMemory(DType::kFloat32, shape, {owner, CPUPlace()});
}

}  // namespace lode::internal
