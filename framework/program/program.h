// Public API: a program as plain data. It mirrors the file, with feeds and fetches as lists of
// names in place of ops.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "framework/program/attribute.h"
#include "framework/tensor/dtype.h"
#include "framework/tensor/shape.h"

namespace lode {

// Numbered as in program files, which have further kinds that no op of Lode's uses.
enum class VarKind { kTensor = 7, kSelectedRows = 8, kStepScopes = 11, kTensorArray = 13 };

// What the values that are fed to an int64 input stand for.
enum class InputKind {
  kNumbers,
  kKeys,  // Ids of a keyed table, so an unsigned 64-bit number is taken for its bits.
  kText,  // Text ids, which become keys by HashId as they are fed.
};

struct VarDesc {
  std::string name;
  VarKind kind = VarKind::kTensor;
  DType dtype = DType::kFloat32;
  Shape shape;  // Sizes may be kUnknown.
  int lod_level = 0;
  bool persistable = false;  // Lives in a Scope from call to call.
  bool is_parameter = false;
  bool stop_gradient = false;
  // Feeds must have the declared sizes. Only the builder sets it: sizes in files are often stale.
  bool exact = false;
  InputKind input_kind = InputKind::kNumbers;

  // Whether a weights file holds it.
  bool is_weight() const { return persistable && kind == VarKind::kTensor; }
};

// The variables in each slot.
using SlotMap = std::map<std::string, std::vector<std::string>, std::less<>>;

// The attribute that a DeviceGuard writes.
inline constexpr char kDeviceAttr[] = "op_device";

struct OpDesc {
  std::string type;
  SlotMap inputs;
  SlotMap outputs;
  AttrMap attrs;

  // The guard that the op was built under, or "".
  std::string_view device() const;
};

struct Block {
  int parent = -1;
  std::map<std::string, VarDesc, std::less<>> vars;
  std::vector<OpDesc> ops;
};

struct Program {
  std::vector<Block> blocks = {Block()};  // Block 0 is the entry.
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::map<std::string, int> op_versions;  // Means nothing to Lode; kept for Paddle.

  // Looks in `block`, and then in the blocks around it. Null if there is no such variable.
  const VarDesc* FindVar(std::string_view name, int block = 0) const;
  // Sorted by name, as in a combined weights file.
  std::vector<const VarDesc*> Weights() const;
};

// Such as "int64 [-1, 1] lod_level 1".
std::ostream& operator<<(std::ostream& out, const VarDesc& var);

}  // namespace lode
