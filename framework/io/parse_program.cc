#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <map>

#include "framework/base/status.h"
#include "framework/io/input_kinds.h"
#include "framework/io/limited_parse.h"
#include "framework/io/program_desc.h"
#include "framework/io/weights.h"
#include "proto/program.pb.h"

namespace lode {
namespace {

using google::protobuf::RepeatedPtrField;

// Finding a variable walks out through the blocks. Compiling allows fewer.
constexpr int kMaxBlockDepth = 64;

class FirstTextError final : public google::protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    if (status.ok()) status = Invalid("line ", line + 1, ", column ", column + 1, ": ", message);
  }

  absl::Status status;
};

absl::Status ParseBinary(const std::string& bytes, const LoadLimits& limits,
                         proto::ProgramDesc& message) {
  LODE_ASSIGN_OR_RETURN(const bool parsed, ParseWithinLimits(bytes, message, limits));
  if (parsed) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "it begins as a program, but its ", bytes.size(),
               " bytes are truncated or damaged; copy or download it again");
}

// It cannot nest deeply: no message holds its own kind, and an unknown field is an error.
absl::Status ParseText(const std::string& text, const LoadLimits& limits,
                       proto::ProgramDesc& message) {
  FirstTextError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  const auto parse = [&](ProtoInput& input) { return parser.Parse(&input, &message); };
  LODE_ASSIGN_OR_RETURN(const bool parsed,
                        ParseWithinLimits(text, *message.GetArena(), limits, parse));
  LODE_REQUIRE(parsed, "it is not a program in protobuf's text format: ", error.status.message(),
               std::ranges::count(text, '{') > std::ranges::count(text, '}')
                   ? " (a brace is never closed, so the file may be truncated)"
                   : "");
  return absl::OkStatus();
}

// One list holds them all, so integers become floats if they have a float among them.
absl::Status AddScalar(const proto::Scalar& scalar, Attribute& to) {
  LODE_REQUIRE(scalar.type() != proto::Scalar::COMPLEX128, "Lode has no complex numbers");
  if (scalar.type() == proto::Scalar::FLOAT64) {
    to.floats.insert(to.floats.end(), to.ints.begin(), to.ints.end());
    to.ints.clear();
    to.floats.push_back(scalar.r());
    return absl::OkStatus();
  }
  const int64_t number = scalar.type() == proto::Scalar::LONG ? scalar.i() : scalar.b();
  if (to.floats.empty()) {
    to.ints.push_back(number);
  } else {
    to.floats.push_back(static_cast<double>(number));
  }
  return absl::OkStatus();
}

absl::Status ParseAttribute(const proto::OpDesc::Attr& from, Attribute& to) {
  LODE_REQUIRE(from.has_type(), "its type is missing or unknown");
  to.type = static_cast<AttrType>(from.type());
  const auto copy = [](const auto& list, auto& into) { into.assign(list.begin(), list.end()); };
  // clang-format off
  switch (to.type) {
    case AttrType::kInt: to.ints = {from.i()}; break;
    case AttrType::kLong: to.ints = {from.l()}; break;
    case AttrType::kBool: to.ints = {from.b()}; break;
    case AttrType::kBlock: to.ints = {from.block_idx()}; break;
    case AttrType::kFloat: to.floats = {from.f()}; break;
    case AttrType::kFloat64: to.floats = {from.float64()}; break;
    case AttrType::kString: to.strings.push_back(from.s()); break;
    case AttrType::kVar: to.strings.push_back(from.var_name()); break;
    case AttrType::kInts: copy(from.ints(), to.ints); break;
    case AttrType::kLongs: copy(from.longs(), to.ints); break;
    case AttrType::kBools: copy(from.bools(), to.ints); break;
    case AttrType::kBlocks: copy(from.blocks_idx(), to.ints); break;
    case AttrType::kFloats: copy(from.floats(), to.floats); break;
    case AttrType::kFloat64s: copy(from.float64s(), to.floats); break;
    case AttrType::kStrings: copy(from.strings(), to.strings); break;
    case AttrType::kVars: copy(from.vars_name(), to.strings); break;
    case AttrType::kScalar: return AddScalar(from.scalar(), to);
    case AttrType::kScalars:
      for (const proto::Scalar& scalar : from.scalars()) LODE_RETURN_IF_ERROR(AddScalar(scalar, to));
  }
  // clang-format on
  return absl::OkStatus();
}

SlotMap ParseSlots(const RepeatedPtrField<proto::OpDesc::Var>& from) {
  SlotMap slots;
  for (const proto::OpDesc::Var& slot : from) {
    slots[slot.parameter()].assign(slot.arguments().begin(), slot.arguments().end());
  }
  return slots;
}

absl::StatusOr<OpDesc> ParseOp(const proto::OpDesc& from, int blocks) {
  LODE_REQUIRE(!from.type().empty(), "it has no type");
  OpDesc op = {from.type(), ParseSlots(from.inputs()), ParseSlots(from.outputs())};
  for (const proto::OpDesc::Attr& attr : from.attrs()) {
    if (attr.name() == "op_callstack") continue;  // Often nine tenths of a file.
    const auto [entry, fresh] = op.attrs.try_emplace(attr.name());
    if (!fresh) entry->second = Attribute();
    Attribute& value = entry->second;
    LODE_RETURN_IF_ERROR(InContext(ParseAttribute(attr, value), "attribute '", attr.name(), "'"));
    if (value.type != AttrType::kBlock && value.type != AttrType::kBlocks) continue;
    for (const int64_t block : value.ints) {
      LODE_REQUIRE(block >= 0 && block < blocks, "it runs block ", block, ", but the file has ",
                   blocks, " blocks; it may be truncated");
    }
  }
  return op;
}

absl::StatusOr<VarDesc> ParseVar(const proto::VarDesc& from) {
  const proto::VarType& type = from.type();
  LODE_REQUIRE(type.has_type(), "its kind is missing or unknown; if Paddle 0.11 or older saved ",
               "the program, export it again with a newer one");
  const auto& dense = type.has_tensor_array() ? type.tensor_array() : type.lod_tensor();
  const auto& tensor = type.has_selected_rows() ? type.selected_rows() : dense.tensor();
  LODE_REQUIRE(dense.lod_level() <= LoD::kMaxLevels, "it declares ", dense.lod_level(),
               " LoD levels, but at most ", LoD::kMaxLevels, " make sense");
  // A kind or dtype that Lode lacks keeps its number, so that the program can be saved again.
  VarDesc var = {
      .name = from.name(),
      .kind = static_cast<VarKind>(type.type()),
      .dtype = tensor.has_data_type() ? static_cast<DType>(tensor.data_type()) : DType::kFloat32,
      .lod_level = std::max(dense.lod_level(), 0),
      .persistable = from.persistable(),
      .is_parameter = from.is_parameter(),
      .stop_gradient = from.stop_gradient()};
  for (const int64_t size : tensor.dims()) var.shape.Append(std::max(size, kUnknown));
  for (const proto::VarDesc::Attr& attr : from.attrs()) {
    if (attr.name() != internal::kInputKindAttr) continue;
    LODE_REQUIRE(var.dtype == DType::kInt64 &&
                     (attr.s() == internal::kTextInput || attr.s() == internal::kKeysInput),
                 "it is ", var.dtype, " and takes ids of the kind '", attr.s(),
                 "', which Lode lacks; it has int64 inputs of '", internal::kKeysInput, "' and '",
                 internal::kTextInput, "'");
    var.input_kind = attr.s() == internal::kTextInput ? InputKind::kText : InputKind::kKeys;
  }
  return var;
}

// The variables of feed ops, or of fetch ops, by their position `col`.
class Columns {
 public:
  absl::Status Add(const OpDesc& op, const SlotMap& slots, std::string_view slot) {
    const auto names = slots.find(slot);
    const auto column = op.attrs.find("col");
    LODE_REQUIRE(names != slots.end() && names->second.size() == 1 && column != op.attrs.end() &&
                     column->second.ints.size() == 1,
                 "it needs one variable in slot ", slot, " and the attribute 'col'");
    names_.emplace(column->second.ints[0], names->second[0]);
    return absl::OkStatus();
  }

  std::vector<std::string> InOrder() const {
    std::vector<std::string> names;
    names.reserve(names_.size());
    for (const auto& [column, name] : names_) names.push_back(name);
    return names;
  }

 private:
  std::multimap<int64_t, std::string> names_;
};

class ProgramParser {
 public:
  absl::StatusOr<Program> Parse(const proto::ProgramDesc& from) && {
    LODE_REQUIRE(from.blocks_size() > 0, "the program has no blocks");
    program_.blocks.resize(from.blocks_size());
    for (int i = 0; i < from.blocks_size(); ++i) {
      LODE_RETURN_IF_ERROR(InContext(ParseBlock(from.blocks(i), i), "block ", i));
    }
    for (VarDesc* var : PaddedWeights(program_)) {
      if (var->shape.rank() == 0) var->shape = {kUnknown, kUnknown};
    }
    program_.feeds = feeds_.InOrder();
    program_.fetches = fetches_.InOrder();
    for (const std::string& name : program_.feeds) LODE_RETURN_IF_ERROR(CheckFeed(name));
    for (const auto& pair : from.op_version_map().pair()) {
      program_.op_versions[pair.op_name()] = pair.op_version().version();
    }
    return std::move(program_);
  }

 private:
  absl::Status ParseBlock(const proto::BlockDesc& from, int index) {
    Block& block = program_.blocks[index];
    block.parent = index == 0 ? -1 : from.parent_idx();
    LODE_REQUIRE(block.parent >= -1 && block.parent < index, "its parent is block ", block.parent,
                 ", but a parent comes before its children");
    depths_.push_back(block.parent < 0 ? 0 : depths_[block.parent] + 1);
    LODE_REQUIRE(depths_.back() <= kMaxBlockDepth, "blocks are nested more than ", kMaxBlockDepth,
                 " deep");
    for (const proto::VarDesc& var : from.vars()) {
      const proto::VarType::Type kind = var.type().type();
      if (kind == proto::VarType::FEED_MINIBATCH || kind == proto::VarType::FETCH_LIST) continue;
      absl::StatusOr<VarDesc> parsed = ParseVar(var);
      LODE_RETURN_IF_ERROR(InContext(parsed.status(), "variable '", var.name(), "'"));
      block.vars[var.name()] = *std::move(parsed);
    }
    block.ops.reserve(from.ops_size());
    for (int i = 0; i < from.ops_size(); ++i) {
      LODE_RETURN_IF_ERROR(
          InContext(AddOp(from.ops(i), index), "op ", i, ", ", from.ops(i).type()));
    }
    return absl::OkStatus();
  }

  absl::Status AddOp(const proto::OpDesc& from, int block) {
    LODE_ASSIGN_OR_RETURN(OpDesc op, ParseOp(from, static_cast<int>(program_.blocks.size())));
    if (block == 0 && op.type == "feed") return feeds_.Add(op, op.outputs, "Out");
    if (block == 0 && op.type == "fetch") return fetches_.Add(op, op.inputs, "X");
    program_.blocks[block].ops.push_back(std::move(op));
    return absl::OkStatus();
  }

  absl::Status CheckFeed(const std::string& name) const {
    const VarDesc* var = program_.FindVar(name);
    LODE_REQUIRE(var != nullptr, "the feed '", name, "' is not among the program's variables");
    const int dtype = static_cast<int>(var->dtype);
    LODE_REQUIRE(DTypeFromNumber(dtype), "the feed '", name, "' is of type ",
                 proto::VarType::Type_Name(dtype), ", which Lode lacks");
    return absl::OkStatus();
  }

  Program program_;
  std::vector<int> depths_;  // Of the blocks so far.
  Columns feeds_;
  Columns fetches_;
};

}  // namespace

absl::StatusOr<Program> ParseProgram(const std::string& bytes, ProgramFormat format,
                                     const LoadLimits& limits) {
  google::protobuf::Arena arena;
  auto& message = *google::protobuf::Arena::CreateMessage<proto::ProgramDesc>(&arena);
  LODE_RETURN_IF_ERROR(format == ProgramFormat::kBinary ? ParseBinary(bytes, limits, message)
                                                        : ParseText(bytes, limits, message));
  return ProgramParser().Parse(message);
}

}  // namespace lode
