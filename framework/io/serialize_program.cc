#include <google/protobuf/text_format.h>

#include <algorithm>
#include <utility>

#include "framework/base/status.h"
#include "framework/io/for_paddle.h"
#include "framework/io/input_kinds.h"
#include "framework/io/program_desc.h"
#include "proto/program.pb.h"

namespace lode {
namespace {

// Paddle 2.6.2, whose spelling of ops Lode keeps to.
constexpr int64_t kPaddleVersion = 2'006'002;
// Below this version Paddle looks for set_value's constants in other attributes than `values`.
constexpr int kSetValueVersion = 4;

// The attribute's own type, unless that would cut an integer short.
AttrType StoredType(const Attribute& value) {
  const auto fits = [](int64_t number) { return std::in_range<int32_t>(number); };
  if (std::all_of(value.ints.begin(), value.ints.end(), fits)) return value.type;
  if (value.type == AttrType::kInt) return AttrType::kLong;
  return value.type == AttrType::kInts ? AttrType::kLongs : value.type;
}

proto::Scalar& NewScalar(AttrType type, proto::Scalar::Type kind, proto::OpDesc::Attr& to) {
  proto::Scalar& scalar = type == AttrType::kScalar ? *to.mutable_scalar() : *to.add_scalars();
  scalar.set_type(kind);
  return scalar;
}

void SerializeAttribute(const Attribute& value, proto::OpDesc::Attr& to) {
  using enum AttrType;
  const AttrType type = StoredType(value);
  to.set_type(static_cast<proto::AttrType>(type));
  // clang-format off
  for (const int64_t number : value.ints) {
    switch (type) {
      case kInt: to.set_i(static_cast<int32_t>(number)); break;
      case kInts: to.add_ints(static_cast<int32_t>(number)); break;
      case kLong: to.set_l(number); break;
      case kLongs: to.add_longs(number); break;
      case kBool: to.set_b(number != 0); break;
      case kBools: to.add_bools(number != 0); break;
      case kBlock: to.set_block_idx(static_cast<int32_t>(number)); break;
      case kBlocks: to.add_blocks_idx(static_cast<int32_t>(number)); break;
      default: NewScalar(type, proto::Scalar::LONG, to).set_i(number);
    }
  }
  for (const double number : value.floats) {
    switch (type) {
      case kFloat: to.set_f(static_cast<float>(number)); break;
      case kFloats: to.add_floats(static_cast<float>(number)); break;
      case kFloat64: to.set_float64(number); break;
      case kFloat64s: to.add_float64s(number); break;
      default: NewScalar(type, proto::Scalar::FLOAT64, to).set_r(number);
    }
  }
  for (const std::string& text : value.strings) {
    switch (type) {
      case kString: to.set_s(text); break;
      case kVar: to.set_var_name(text); break;
      case kVars: to.add_vars_name(text); break;
      default: to.add_strings(text);
    }
  }
  // clang-format on
}

void SerializeSlots(const SlotMap& slots,
                    google::protobuf::RepeatedPtrField<proto::OpDesc::Var>& to) {
  for (const auto& [slot, names] : slots) {
    proto::OpDesc::Var& entry = *to.Add();
    entry.set_parameter(slot);
    for (const std::string& name : names) entry.add_arguments(name);
  }
}

void SerializeOp(const OpDesc& op, proto::BlockDesc& block) {
  proto::OpDesc& to = *block.add_ops();
  to.set_type(op.type);
  SerializeSlots(op.inputs, *to.mutable_inputs());
  SerializeSlots(op.outputs, *to.mutable_outputs());
  for (const auto& [name, value] : op.attrs) {
    proto::OpDesc::Attr& attr = *to.add_attrs();
    attr.set_name(name);
    SerializeAttribute(value, attr);
  }
}

void SerializeVar(const VarDesc& var, proto::BlockDesc& block) {
  proto::VarDesc& to = *block.add_vars();
  to.set_name(var.name);
  if (var.persistable) to.set_persistable(true);
  if (var.exact) to.set_need_check_feed(true);
  if (var.is_parameter) to.set_is_parameter(true);
  if (var.stop_gradient) to.set_stop_gradient(true);
  if (var.input_kind != InputKind::kNumbers) {
    proto::VarDesc::Attr& attr = *to.add_attrs();
    attr.set_name(internal::kInputKindAttr);
    attr.set_type(proto::STRING);
    attr.set_s(var.input_kind == InputKind::kText ? internal::kTextInput : internal::kKeysInput);
  }
  proto::VarType& type = *to.mutable_type();
  type.set_type(static_cast<proto::VarType::Type>(var.kind));
  proto::VarType::TensorDesc* tensor = nullptr;
  if (var.kind == VarKind::kSelectedRows) {
    tensor = type.mutable_selected_rows();
  } else if (var.kind == VarKind::kTensor || var.kind == VarKind::kTensorArray) {
    auto* dense =
        var.kind == VarKind::kTensor ? type.mutable_lod_tensor() : type.mutable_tensor_array();
    if (var.lod_level > 0) dense->set_lod_level(var.lod_level);
    tensor = dense->mutable_tensor();
  } else {
    return;
  }
  tensor->set_data_type(static_cast<proto::VarType::Type>(var.dtype));
  for (const int64_t size : var.shape) tensor->add_dims(size);
}

// Paddle's feed and fetch ops read and write these two variables.
void SerializeHolder(const char* name, proto::VarType::Type kind, proto::BlockDesc& block) {
  SerializeVar({.name = name, .kind = static_cast<VarKind>(kind), .persistable = true}, block);
}

void SerializeBlock(const Program& program, int index, proto::BlockDesc& to) {
  const Block block = BlockForPaddle(program, index);
  const int feeds = index == 0 ? static_cast<int>(program.feeds.size()) : 0;
  const int fetches = index == 0 ? static_cast<int>(program.fetches.size()) : 0;
  to.set_idx(index);
  to.set_parent_idx(block.parent);
  if (feeds > 0) SerializeHolder("feed", proto::VarType::FEED_MINIBATCH, to);
  if (fetches > 0) SerializeHolder("fetch", proto::VarType::FETCH_LIST, to);
  for (const auto& [name, var] : block.vars) SerializeVar(var, to);
  for (int i = 0; i < feeds; ++i) {
    SerializeOp({"feed", {{"X", {"feed"}}}, {{"Out", {program.feeds[i]}}}, {{"col", i}}}, to);
  }
  for (const OpDesc& op : block.ops) SerializeOp(op, to);
  for (int i = 0; i < fetches; ++i) {
    SerializeOp({"fetch", {{"X", {program.fetches[i]}}}, {{"Out", {"fetch"}}}, {{"col", i}}}, to);
  }
}

void SerializeOpVersions(const Program& program, proto::ProgramDesc& to) {
  std::map<std::string, int> versions = program.op_versions;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      if (op.type == "set_value" && op.attrs.contains("values")) {
        versions.emplace(op.type, kSetValueVersion);
      }
    }
  }
  for (const auto& [type, version] : versions) {
    auto& pair = *to.mutable_op_version_map()->add_pair();
    pair.set_op_name(type);
    pair.mutable_op_version()->set_version(version);
  }
}

}  // namespace

absl::StatusOr<std::string> SerializeProgram(const Program& program, ProgramFormat format) {
  LODE_REQUIRE(!program.blocks.empty(), "the program has no blocks");
  for (const char* holder : {"feed", "fetch"}) {
    LODE_REQUIRE(program.FindVar(holder) == nullptr, "program files keep the name '", holder,
                 "' for themselves; rename that variable");
  }
  proto::ProgramDesc message;
  for (int i = 0; i < std::ssize(program.blocks); ++i) {
    SerializeBlock(program, i, *message.add_blocks());
  }
  message.mutable_version()->set_version(kPaddleVersion);
  SerializeOpVersions(program, message);

  google::protobuf::TextFormat::Printer printer;
  printer.SetUseShortRepeatedPrimitives(true);
  std::string bytes;
  LODE_REQUIRE(format == ProgramFormat::kText ? printer.PrintToString(message, &bytes)
                                              : message.SerializeToString(&bytes),
               "the program exceeds protobuf's 2 GB; make its large constants parameters");
  return bytes;
}

}  // namespace lode
