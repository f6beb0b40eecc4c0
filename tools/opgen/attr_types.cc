#include "tools/opgen/attr_types.h"

#include "absl/strings/escaping.h"

namespace lode::opgen {

AttrSpelling Spell(const schema::Attr& attr) {
  using Attr = schema::Attr;
  const std::string& text = attr.default_();
  const std::string literal = text.empty() ? "{}" : text;
  const std::string dtype = text.empty() ? "{}" : "DType::" + text;
  const auto same = [](const std::string& type, const char* storage, const std::string& value) {
    return AttrSpelling{type, storage, value, type, value};
  };
  // clang-format off
  switch (attr.type()) {
    case Attr::BOOLEAN: return same("bool", "kBool", literal);
    case Attr::INT: case Attr::LONG: return same("int64_t", "kInt64", literal);
    case Attr::FLOAT: return same("float", "kFloat", literal);
    case Attr::FLOAT64: return same("double", "kDouble", literal);
    case Attr::STRING: return same("std::string", "kString", Quote(text));
    case Attr::INTS: case Attr::LONGS: return same("std::vector<int64_t>", "kInt64s", literal);
    case Attr::FLOATS: return same("std::vector<float>", "kFloats", literal);
    case Attr::FLOAT64S: return same("std::vector<double>", "kDoubles", literal);
    case Attr::DTYPE: return same("DType", "kDType", dtype);
    case Attr::OPTIONAL_DTYPE: return same("std::optional<DType>", "kOptionalDType", dtype);
    case Attr::ANY_VALUE: return same("Attribute", "kAttribute", "{}");
    case Attr::OPAQUE: return same(attr.cpp_type(), "kOpaque", "{}");
    case Attr::ENUM: break;
  }
  // clang-format on
  const std::string value = attr.has_default_() ? attr.cpp_type() + "::" + Enumerator(text) : "{}";
  return {attr.cpp_type(), "kEnum", value, "std::string", Quote(text)};
}

std::string FileType(const schema::Attr& attr) {
  using Attr = schema::Attr;
  // clang-format off
  switch (attr.type()) {
    case Attr::BOOLEAN: return "kBool";
    case Attr::INT: case Attr::DTYPE: case Attr::OPTIONAL_DTYPE: return "kInt";
    case Attr::LONG: return "kLong";
    case Attr::FLOAT: return "kFloat";
    case Attr::FLOAT64: return "kFloat64";
    case Attr::STRING: case Attr::ENUM: case Attr::OPAQUE: return "kString";
    case Attr::INTS: return "kInts";
    case Attr::LONGS: return "kLongs";
    case Attr::FLOATS: return "kFloats";
    case Attr::FLOAT64S: return "kFloat64s";
    case Attr::ANY_VALUE: break;
  }
  // clang-format on
  return "kScalars";
}

std::string MakeAttribute(const schema::Attr& attr, const std::string& value) {
  switch (attr.type()) {
    case schema::Attr::INT:
      return "Attribute(" + value + ", AttrType::kInt)";
    case schema::Attr::INTS:
      return "Attribute(" + value + ", AttrType::kInts)";
    case schema::Attr::OPTIONAL_DTYPE:
      return value + " ? Attribute(*" + value + ") : Attribute(-1)";
    default:
      return "Attribute(" + value + ")";
  }
}

std::string Enumerator(const std::string& spellings) {
  const std::string name = CamelCase(spellings.substr(0, spellings.find('|')));
  return "k" + (name.empty() ? "None" : name);
}

std::string Quote(const std::string& text) { return '"' + absl::CEscape(text) + '"'; }

}  // namespace lode::opgen
