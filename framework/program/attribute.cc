#include "framework/program/attribute.h"

#include <ostream>

#include "absl/strings/str_join.h"

namespace lode {

Attribute::Attribute(bool value) : type(AttrType::kBool), ints{value ? 1 : 0} {}
Attribute::Attribute(int32_t value) : type(AttrType::kInt), ints{value} {}
Attribute::Attribute(int64_t value) : type(AttrType::kLong), ints{value} {}
Attribute::Attribute(float value) : type(AttrType::kFloat), floats{value} {}
Attribute::Attribute(double value) : type(AttrType::kFloat64), floats{value} {}
Attribute::Attribute(DType value) : Attribute(static_cast<int32_t>(value)) {}
Attribute::Attribute(const char* value) : Attribute(std::string(value)) {}
Attribute::Attribute(std::string value) : type(AttrType::kString), strings{std::move(value)} {}
Attribute::Attribute(const std::vector<int32_t>& values)
    : type(AttrType::kInts), ints(values.begin(), values.end()) {}
Attribute::Attribute(std::vector<int64_t> values)
    : type(AttrType::kLongs), ints(std::move(values)) {}
Attribute::Attribute(const std::vector<float>& values)
    : type(AttrType::kFloats), floats(values.begin(), values.end()) {}
Attribute::Attribute(std::vector<double> values)
    : type(AttrType::kFloat64s), floats(std::move(values)) {}
Attribute::Attribute(Attribute value, AttrType as) : Attribute(std::move(value)) { type = as; }

Attribute::Attribute(const Attribute&) = default;
Attribute::Attribute(Attribute&&) noexcept = default;
Attribute& Attribute::operator=(const Attribute&) = default;
Attribute& Attribute::operator=(Attribute&&) noexcept = default;
Attribute::~Attribute() = default;

bool Attribute::is_list() const {
  using enum AttrType;
  return type == kInts || type == kFloats || type == kStrings || type == kBools ||
         type == kBlocks || type == kLongs || type == kFloat64s || type == kVars ||
         type == kScalars;
}

std::ostream& operator<<(std::ostream& out, const Attribute& attribute) {
  const bool list = attribute.is_list();
  return out << (list ? "[" : "") << absl::StrJoin(attribute.ints, ", ")
             << absl::StrJoin(attribute.floats, ", ") << absl::StrJoin(attribute.strings, ", ")
             << (list ? "]" : "");
}

}  // namespace lode
