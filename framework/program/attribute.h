// Public API: the value of an op's attribute.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "framework/tensor/dtype.h"

namespace lode {

// Numbered as in program files.
enum class AttrType {
  kInt,
  kFloat,
  kString,
  kInts,
  kFloats,
  kStrings,
  kBool,
  kBools,
  kBlock,
  kLong,
  kBlocks,
  kLongs,
  kFloat64s,
  kVar,
  kVars,
  kFloat64,
  kScalar,
  kScalars,
};

// The value is in the one list that suits its type; a single value is a list of one.
struct Attribute {
  // NOLINTBEGIN(google-explicit-constructor): so that attributes can be written as literals.
  Attribute() = default;
  Attribute(bool value);
  Attribute(int32_t value);
  Attribute(int64_t value);
  Attribute(float value);
  Attribute(double value);
  Attribute(DType value);
  Attribute(const char* value);
  Attribute(std::string value);
  Attribute(const std::vector<int32_t>& values);
  Attribute(std::vector<int64_t> values);
  Attribute(const std::vector<float>& values);
  Attribute(std::vector<double> values);
  // NOLINTEND(google-explicit-constructor)
  // The same numbers as another type of integer, or of float.
  Attribute(Attribute value, AttrType as);

  // Out of line, as the generated builder functions would repeat them thousands of times.
  Attribute(const Attribute&);
  Attribute(Attribute&&) noexcept;
  Attribute& operator=(const Attribute&);
  Attribute& operator=(Attribute&&) noexcept;
  ~Attribute();

  // The bytes of a struct, for ops that only rewrites make.
  template <class T>
  static Attribute Opaque(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  }

  bool is_list() const;
  bool names_variables() const { return type == AttrType::kVar || type == AttrType::kVars; }

  friend bool operator==(const Attribute&, const Attribute&) = default;

  AttrType type = AttrType::kScalars;
  std::vector<int64_t> ints;  // Also booleans and block numbers.
  std::vector<double> floats;
  std::vector<std::string> strings;  // Also the names of variables.
};

using AttrMap = std::map<std::string, Attribute, std::less<>>;

// Such as 3, NCHW or [1, 2]. Booleans are written as 0 and 1, as older files store them.
std::ostream& operator<<(std::ostream& out, const Attribute& attribute);

}  // namespace lode
