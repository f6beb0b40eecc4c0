#include "executor/run/spare_allocations.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "framework/base/status.h"

namespace lode::internal {
namespace {

constexpr int kClassesPerDoubling = 4;
constexpr size_t kSmallestSpare = 256;

size_t CapacityOfClass(int size_class) {
  const size_t base = kSmallestSpare << (size_class / kClassesPerDoubling);
  return base + base / kClassesPerDoubling * (size_class % kClassesPerDoubling);
}

// The smallest that has room.
int ClassOfSize(size_t bytes) {
  const size_t units = std::max<size_t>(bytes / kSmallestSpare, 1);
  int size_class = (static_cast<int>(std::bit_width(units)) - 1) * kClassesPerDoubling;
  while (CapacityOfClass(size_class) < bytes) ++size_class;
  return size_class;
}

}  // namespace

absl::StatusOr<Allocation> SpareAllocations::Take(size_t bytes) {
  const int wanted = ClassOfSize(bytes);
  const int last = wanted + kClassesPerDoubling;
  if (last >= std::ssize(by_class_)) by_class_.resize(last + 1);
  for (int size_class = wanted; size_class <= last; ++size_class) {
    std::vector<Memory>& spares = by_class_[size_class];
    if (spares.empty()) continue;
    Allocation allocation = {std::move(spares.back()), CapacityOfClass(size_class)};
    spares.pop_back();
    return allocation;
  }
  // A slightly smaller allocation most likely served this same value before it grew.
  for (int smaller = wanted - 1; smaller >= std::max(wanted - kClassesPerDoubling, 0); --smaller) {
    if (by_class_[smaller].empty()) continue;
    by_class_[smaller].pop_back();
    break;
  }
  LODE_ASSIGN_OR_RETURN(Memory memory, Allocate(CPUPlace(), CapacityOfClass(wanted)));
  return Allocation{std::move(memory), CapacityOfClass(wanted)};
}

void SpareAllocations::Keep(Allocation allocation) {
  by_class_[ClassOfSize(allocation.capacity)].push_back(std::move(allocation.memory));
}

}  // namespace lode::internal
