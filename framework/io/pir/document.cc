#include "framework/io/pir/document.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "framework/base/status.h"
#include "framework/io/load_limits.h"

namespace lode::pir {
namespace {

// Conversions of these throw simdjson_error, which ParseDocument turns into a status.
using Json = simdjson::dom::element;

std::string_view TagOf(Json json) { return json["#"].get_string().value(); }

// The items under a key that may be missing.
std::vector<Json> ItemsAt(Json object, const char* key) {
  std::vector<Json> items;
  if (object[key].error() == simdjson::NO_SUCH_FIELD) return items;
  const simdjson::dom::array array = object[key];
  for (const Json item : array) items.push_back(item);
  return items;
}

Type ParseType(Json json) {
  static const auto& dtypes = *new std::map<std::string_view, DType>{
      {"0.t_bool", DType::kBool},     {"0.t_i8", DType::kInt8},     {"0.t_ui8", DType::kUInt8},
      {"0.t_i16", DType::kInt16},     {"0.t_i32", DType::kInt32},   {"0.t_i64", DType::kInt64},
      {"0.t_f16", DType::kFloat16},   {"0.t_f32", DType::kFloat32}, {"0.t_f64", DType::kFloat64},
      {"0.t_bf16", DType::kBFloat16}, {"0.t_index", DType::kInt64}};
  Type type;
  const std::string_view tag = TagOf(json);
  if (tag == "0.t_vec") {
    type.kind = Type::Kind::kList;
    for (const Json member : ItemsAt(json, "D")) {
      type.members.emplace_back(ParseType(member)).members = std::vector<Type>();
    }
  } else if (tag == "0.t_dtensor" || tag == "1.t_dense_tensor_array") {
    type.kind = tag == "0.t_dtensor" ? Type::Kind::kTensor : Type::Kind::kArray;
    const std::string_view element = TagOf(json["D"].at(0));
    if (const auto found = dtypes.find(element); found != dtypes.end()) {
      type.dtype = found->second;
    } else {
      type.lacks_dtype = true;
    }
    const simdjson::dom::array sizes = json["D"].at(1);
    for (const int64_t size : sizes) type.shape.Append(std::max(size, kUnknown));
  }
  return type;
}

double ParseReal(Json json) {
  if (json["VD"].error() == simdjson::NO_SUCH_FIELD) return json["D"].get_double().value();
  const std::string_view word = json["VD"];
  return word == "INF" ? HUGE_VAL : word == "-INF" ? -HUGE_VAL : std::nan("");
}

Attribute ParseAttribute(Json json);

Attribute ParseArray(Json json) {
  Attribute list;
  bool booleans = false;
  for (const Json member : ItemsAt(json, "D")) {
    const Attribute item = ParseAttribute(member);
    booleans = item.type == AttrType::kBool;
    list.ints.insert(list.ints.end(), item.ints.begin(), item.ints.end());
    list.floats.insert(list.floats.end(), item.floats.begin(), item.floats.end());
    list.strings.insert(list.strings.end(), item.strings.begin(), item.strings.end());
  }
  if (list.floats.empty() && list.strings.empty() && !booleans) return Integers(list.ints);
  list.type = booleans ? AttrType::kBools
                       : (list.floats.empty() ? AttrType::kStrings : AttrType::kFloat64s);
  return list;
}

// A place comes out as an empty list of scalars. A kind that Lode does not know comes out as its
// name, so that the attribute is refused unless it is harmless.
Attribute ParseAttribute(Json json) {
  const std::string_view kind = TagOf(json);
  if (kind == "0.a_bool") return json["D"].get_bool().value();
  if (kind == "0.a_f32" || kind == "0.a_f64") return ParseReal(json);
  if (kind == "0.a_array") return ParseArray(json);
  if (kind == "0.a_str" || kind == "0.a_tensorname" || kind == "1.a_layout") {
    return std::string(json["D"].get_string().value());
  }
  if (kind == "0.a_i32" || kind == "0.a_i64" || kind == "0.a_index") {
    const int64_t value = json["D"];
    return value == static_cast<int32_t>(value) ? Attribute(static_cast<int32_t>(value)) : value;
  }
  if (kind == "1.a_intarray") {
    std::vector<int64_t> values;
    for (const Json value : ItemsAt(json, "D")) values.push_back(value);
    return Integers(std::move(values));
  }
  if (kind == "1.a_dtype") {
    const std::string_view name = json["D"];
    if (const std::optional<DType> dtype = DTypeFromName(name)) return *dtype;
    return name.starts_with("Undefined") ? Attribute(-1) : std::string(name);
  }
  return kind == "1.a_place" ? Attribute() : std::string(kind);
}

AttrMap ParseAttributes(Json op, const char* key) {
  AttrMap attrs;
  for (const Json attr : ItemsAt(op, key)) {
    Attribute value = ParseAttribute(attr["AT"]);
    const std::string_view name = attr["N"];
    if (value != Attribute() && name != "struct_name") attrs.emplace(name, std::move(value));
  }
  return attrs;
}

// A parameter has a shorter form, in which attributes are known by their positions.
Op ParseParameter(Json json) {
  Op op;
  op.name = "builtin.parameter";
  op.results.push_back({json["O"]["%"], ParseType(json["O"]["TT"])});
  op.attrs["name"] = std::string(json["A"].at(3).get_string().value());
  const std::vector<Json> flags = ItemsAt(json, "OA");
  op.persistable = flags.empty() || int64_t{flags[0]} != 0;
  return op;
}

std::string NameOf(std::string_view tag) {
  constexpr size_t kMaxBytes = 100;  // Each of the op's results is named after it.
  tag = tag.substr(0, kMaxBytes);
  constexpr std::pair<std::string_view, std::string_view> kDialects[] = {
      {"0.", "builtin."}, {"1.", ""}, {"2.", "cf."}, {"3.", "custom_op."}, {"4.", "dist."}};
  for (const auto& [number, prefix] : kDialects) {
    if (tag.starts_with(number)) return Cat(prefix, tag.substr(number.size()));
  }
  return std::string(tag);
}

// `where` follows the op being read, for the error.
Region ParseRegion(Json json, std::string& where) {
  Region region;
  const std::vector<Json> blocks = ItemsAt(json, "blocks");
  if (blocks.empty()) return region;
  for (const Json argument : ItemsAt(blocks[0], "args")) {
    region.arguments.push_back({argument["#"], ParseType(argument["TT"])});
  }
  for (const Json item : ItemsAt(blocks[0], "ops")) {
    where = Cat("op ", region.ops.size(), " of its block");
    const std::string_view tag = TagOf(item);
    where += Cat(", ", tag);
    Op& op = region.ops.emplace_back();
    if (tag == "p") {
      op = ParseParameter(item);
      continue;
    }
    op.name = NameOf(tag);
    for (const Json operand : ItemsAt(item, "I")) op.operands.push_back(operand["%"]);
    for (const Json result : ItemsAt(item, "O")) {
      op.results.push_back({result["%"], ParseType(result["TT"])});
    }
    op.attrs = ParseAttributes(item, "A");
    op.persistable = ParseAttributes(item, "OA")["persistable"].ints == std::vector<int64_t>{1};
    for (const Json inner : ItemsAt(item, "regions"))
      op.regions.push_back(ParseRegion(inner, where));
  }
  return region;
}

}  // namespace

Attribute Integers(std::vector<int64_t> values) {
  const bool narrow = std::all_of(values.begin(), values.end(), [](int64_t value) {
    return value == static_cast<int32_t>(value);
  });
  return {std::move(values), narrow ? AttrType::kInts : AttrType::kLongs};
}

absl::StatusOr<Document> ParseDocument(std::string_view json) {
  constexpr int64_t kNewestVersion = 4;
  constexpr size_t kMaxJsonDepth = 256;  // Which allows about 40 nested regions.
  std::string where = "its JSON";
  try {
    simdjson::dom::parser parser;
    if (parser.allocate(json.size(), kMaxJsonDepth) != simdjson::SUCCESS)
      return OutOfMemoryReading();
    const Json root = parser.parse(json.data(), json.size());
    where = "base_code";
    const std::string_view magic = root["base_code"]["magic"];
    LODE_REQUIRE(magic == "pir", "base_code.magic is '", magic,
                 "', but a Paddle 3 program has 'pir'");
    const int64_t version = root["base_code"]["version"];
    if (version > kNewestVersion) {
      WarnOnce(Cat("the program is of PIR version ", version, ", and Lode knows those up to ",
                   kNewestVersion, "; check its results against Paddle's"));
    }
    where = "program.regions";
    return Document{version, ParseRegion(root["program"]["regions"].at(0), where)};
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) return OutOfMemoryReading();
    LODE_REQUIRE(error.error() != simdjson::DEPTH_ERROR, "its JSON is nested more than ",
                 kMaxJsonDepth, " deep");
    return Invalid("the Paddle 3 program is truncated or damaged in ", where, " (", error.what(),
                   "); export or download it again");
  }
}

}  // namespace lode::pir
