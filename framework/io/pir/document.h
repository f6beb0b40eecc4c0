// A PIR file as plain data, before any op is given a meaning.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/program/attribute.h"
#include "framework/tensor/shape.h"

namespace lode::pir {

using ValueId = int64_t;
inline constexpr ValueId kNoValue = 0;  // An operand that is left out.

struct Type {
  enum class Kind { kNone, kTensor, kArray, kList };

  Kind kind = Kind::kNone;
  DType dtype = DType::kFloat32;
  bool lacks_dtype = false;  // Whether the file's element type is no DType.
  Shape shape;
  std::vector<Type> members;  // Of a list. They have none of their own.
};

struct Result {
  ValueId id;
  Type type;
};

struct Op;

// Each region has one block, so this stands for both.
struct Region {
  std::vector<Result> arguments;
  std::vector<Op> ops;
};

struct Op {
  // Bare for Paddle's operators, such as "conv2d". Others have their dialect, as in "cf.yield".
  std::string name;
  std::vector<ValueId> operands;
  std::vector<Result> results;
  AttrMap attrs;  // Integers are 32 bits wide if they fit. A dtype is its number, or -1.
  bool persistable = false;
  std::vector<Region> regions;
};

struct Document {
  int64_t version;
  Region entry;
};

absl::StatusOr<Document> ParseDocument(std::string_view json);

// An INTS attribute, or LONGS if that is needed.
Attribute Integers(std::vector<int64_t> values);

}  // namespace lode::pir
