#include "framework/op/attrs.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "framework/base/status.h"
#include "framework/op/convert.h"

namespace lode {
namespace {

template <class T>
T& FieldOf(const AttrDef& attr, void* attrs) {
  return *reinterpret_cast<T*>(static_cast<std::byte*>(attrs) + attr.offset);
}

bool IsListField(FieldType type) {
  return type == FieldType::kInt64s || type == FieldType::kFloats || type == FieldType::kDoubles;
}

void ClearList(const AttrDef& attr, void* attrs) {
  if (attr.type == FieldType::kInt64s) FieldOf<std::vector<int64_t>>(attr, attrs).clear();
  if (attr.type == FieldType::kFloats) FieldOf<std::vector<float>>(attr, attrs).clear();
  if (attr.type == FieldType::kDoubles) FieldOf<std::vector<double>>(attr, attrs).clear();
}

// Sets a single number, or appends to a list.
template <class Number>
void PutNumber(const AttrDef& attr, void* attrs, Number number) {
  const auto integer = ConvertTo<int64_t>(number);
  const auto real = static_cast<double>(number);
  // clang-format off
  switch (attr.type) {
    case FieldType::kBool: FieldOf<bool>(attr, attrs) = real != 0; break;
    case FieldType::kInt64: FieldOf<int64_t>(attr, attrs) = integer; break;
    case FieldType::kFloat: FieldOf<float>(attr, attrs) = static_cast<float>(real); break;
    case FieldType::kDouble: FieldOf<double>(attr, attrs) = real; break;
    case FieldType::kInt64s: FieldOf<std::vector<int64_t>>(attr, attrs).push_back(integer); break;
    case FieldType::kDoubles: FieldOf<std::vector<double>>(attr, attrs).push_back(real); break;
    default: FieldOf<std::vector<float>>(attr, attrs).push_back(static_cast<float>(real));
  }
  // clang-format on
}

absl::Status SetNumbers(const AttrDef& attr, const Attribute& value, void* attrs) {
  const bool list = IsListField(attr.type);
  LODE_REQUIRE(value.strings.empty() && (list || value.ints.size() + value.floats.size() == 1),
               "expected ", list ? "a list of numbers" : "a number");
  ClearList(attr, attrs);
  for (const int64_t number : value.ints) PutNumber(attr, attrs, number);
  for (const double number : value.floats) PutNumber(attr, attrs, number);
  return absl::OkStatus();
}

absl::Status SetDType(const AttrDef& attr, const Attribute& value, void* attrs) {
  LODE_REQUIRE(value.ints.size() == 1, "expected the number of a dtype");
  const std::optional<DType> dtype = DTypeFromNumber(value.ints[0]);
  const bool optional = attr.type == FieldType::kOptionalDType;
  LODE_REQUIRE(dtype || (optional && value.ints[0] < 0), "that is not a dtype that Lode has");
  if (optional) {
    FieldOf<std::optional<DType>>(attr, attrs) = dtype;
  } else {
    FieldOf<DType>(attr, attrs) = *dtype;
  }
  return absl::OkStatus();
}

absl::Status SetEnum(const AttrDef& attr, const Attribute& value, void* attrs) {
  const std::string text = Cat(value);
  std::vector<std::string> spellings;
  for (int i = 0; i < std::ssize(attr.choices); ++i) {
    for (const auto spelling : absl::StrSplit(std::string(attr.choices[i]), '|')) {
      spellings.emplace_back(spelling);
      if (spellings.back() != text) continue;
      std::memcpy(&FieldOf<std::byte>(attr, attrs), &i, sizeof i);
      return absl::OkStatus();
    }
  }
  return Invalid("expected one of '", absl::StrJoin(spellings, "', '"), "'");
}

absl::Status SetField(const AttrDef& attr, const Attribute& value, void* attrs) {
  switch (attr.type) {
    case FieldType::kDType:
    case FieldType::kOptionalDType:
      return SetDType(attr, value, attrs);
    case FieldType::kEnum:
      return SetEnum(attr, value, attrs);
    case FieldType::kAttribute:
      FieldOf<Attribute>(attr, attrs) = value;
      return absl::OkStatus();
    case FieldType::kString:
      LODE_REQUIRE(value.strings.size() == 1, "expected a string");
      FieldOf<std::string>(attr, attrs) = value.strings[0];
      return absl::OkStatus();
    case FieldType::kOpaque:
      LODE_REQUIRE(value.strings.size() == 1 && value.strings[0].size() == attr.size,
                   "expected a struct of ", attr.size, " bytes");
      std::memcpy(&FieldOf<std::byte>(attr, attrs), value.strings[0].data(), attr.size);
      return absl::OkStatus();
    default:
      return SetNumbers(attr, value, attrs);
  }
}

}  // namespace

absl::StatusOr<BoundAttrs> BindAttrs(const OpDef& def, const AttrMap& attrs) {
  BoundAttrs bound(def.new_attrs(def), def.delete_attrs);
  for (const AttrDef& attr : def.attrs) {
    const auto given = attrs.find(attr.name);
    if (given == attrs.end()) {
      LODE_REQUIRE(!attr.required, "attribute '", attr.name, "' is missing");
    } else if (given->second.names_variables()) {
      LODE_REQUIRE(def.InputIndex(attr.name) >= 0, "attribute '", attr.name,
                   "' is given by a variable, which Lode does not implement; make it a constant");
    } else if (const absl::Status set = SetField(attr, given->second, bound.get()); !set.ok()) {
      return InContext(set, "attribute '", attr.name, "' is '", given->second, "'");
    }
  }
  return bound;
}

AttrMap WithFileTypes(const OpDef& def, AttrMap attrs) {
  for (auto& [name, value] : attrs) {
    const AttrDef* attr = def.FindAttr(name);
    if (attr == nullptr || attr->type == FieldType::kAttribute || !value.strings.empty()) continue;
    value.type = attr->file_type;
    if (attr->type == FieldType::kFloat || attr->type == FieldType::kDouble) {
      value.floats.insert(value.floats.end(), value.ints.begin(), value.ints.end());
      value.ints.clear();
    }
  }
  return attrs;
}

absl::Status SetAttrFromOperands(const AttrDef& attr, InputList operands, void* attrs,
                                 int64_t (*unknown)(int64_t position)) {
  constexpr int64_t kMaxUnknownEntries = 64;
  ClearList(attr, attrs);
  int64_t position = 0;
  for (const Operand* operand : operands) {
    LODE_REQUIRE(operand->data != nullptr ||
                     (operand->shape.known() && operand->numel() <= kMaxUnknownEntries),
                 "the tensor for '", attr.name, "' has shape ", operand->shape,
                 ", but needs a small, fixed number of elements");
    for (int64_t i = 0; i < operand->numel(); ++i, ++position) {
      if (operand->data == nullptr) {
        PutNumber(attr, attrs, unknown(position));
      } else if (IsFloating(operand->dtype)) {
        PutNumber(attr, attrs, ElementAs<double>(*operand, i));
      } else {
        PutNumber(attr, attrs, ElementAs<int64_t>(*operand, i));
      }
    }
  }
  LODE_REQUIRE(position == 1 || IsListField(attr.type), "the tensor for '", attr.name, "' has ",
               position, " elements, but needs one");
  return absl::OkStatus();
}

}  // namespace lode
