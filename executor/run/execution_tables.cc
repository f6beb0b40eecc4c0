// How an Execution finds the memory for the update of a keyed table.
#include <cstring>
#include <new>

#include "executor/run/execution.h"
#include "framework/base/status.h"
#include "framework/table/growing_table.h"

namespace lode::internal {

absl::Status Execution::PlaceTable(const Launch& launch, const BoundLaunch& bound,
                                   bool scope_is_free) {
  if (bound.room == nullptr) return absl::OkStatus();
  const PlacedId old = launch.inputs[0][0];
  const PlacedId next = launch.outputs[0][0];
  if (workspace_.DataOf(schedule_.values[next].buffer) != nullptr) return absl::OkStatus();
  const GrowingTable* table = GrowingTable::From(KeyedTable::At(workspace_.operand(old).data));
  if (table == nullptr) return absl::OkStatus();  // The kernel will say so.
  TableRoom room;
  std::memcpy(&room, bound.room->data, sizeof room);

  const Memory* own =
      schedule_.values[next].overwrites && scope_is_free ? workspace_.SoleVariable(old) : nullptr;
  const size_t bytes = table->BytesWith(room) + (own != nullptr ? 0 : table->bytes());
  const auto too_large = [&](const std::string& limit) {
    return Error(absl::StatusCode::kResourceExhausted, "the keyed table '",
                 schedule_.values[old].value->name, "' has ", table->CountRows(),
                 " rows, and needs ", bytes, " bytes to add ", room.new_rows,
                 own != nullptr ? "" : " to a copy of itself", ", which is more than ", limit,
                 "; give it max_rows or max_bytes, or an entry that admits fewer keys");
  };
  // The tables count against the run's limit, as it is the run that makes them grow.
  MemoryBudget& budget = context_.budget;
  if (bytes > budget.limit - budget.taken) {
    return too_large(Cat("max_memory leaves of its ", budget.limit, " bytes"));
  }
  budget.taken += bytes;
  try {
    const Memory memory = own != nullptr ? *own : KeyedTable::AsTensor(table->Clone()).memory();
    auto* writable =
        const_cast<GrowingTable*>(GrowingTable::From(KeyedTable::At(memory.bytes.get())));
    LODE_RETURN_IF_ERROR(writable->Reserve(room));
    workspace_.Adopt(next, memory);
  } catch (const std::bad_alloc&) {
    return too_large("the system gives");
  }
  return absl::OkStatus();
}

}  // namespace lode::internal
