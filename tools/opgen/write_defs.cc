#include <map>
#include <sstream>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/opgen/arrays.h"
#include "tools/opgen/attr_types.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {
namespace {

constexpr char kDefsPrologue[] = R"(#include "framework/graph/layout_rule.h"
#include "framework/op/call.h"
#include "framework/op/registry.h"

namespace lode::kernels {
namespace {

constexpr DTypeSet SetOf(std::initializer_list<DType> dtypes) {
  DTypeSet set;
  for (const DType dtype : dtypes) set.bits |= uint64_t{1} << static_cast<int>(dtype);
  return set;
}

template <class Args, absl::Status (*kFunction)(const Args&)>
absl::Status Typed(const OpCall& call) {
  return kFunction(Args::Of(call));
}

template <class Gradient>
void DifferentiateTyped(const GradientCall& call) {
  Differentiate(Gradient::Of(call));
}

template <class Attrs>
void Delete(void* attrs) {
  delete static_cast<Attrs*>(attrs);
}

)";

std::string IncludeAll(const std::vector<Family>& families, const char* header) {
  std::string text;
  for (const Family& family : families)
    absl::StrAppend(&text, "#include \"ops/", family.name, "/", header, "\"\n");
  return text;
}

std::string SetOf(const google::protobuf::RepeatedField<int>& sets) {
  std::string text = "SetOf({";
  for (const std::string& name : DTypeNames(sets)) text += "DType::k" + name + ", ";
  return text + "})";
}

template <class... Flags>
std::string Booleans(Flags... flags) {
  return absl::StrJoin(Items{(flags ? "true" : "false")...}, ", ");
}

std::string LayoutOf(const schema::Op& op) {
  if (!op.has_layout()) return "{}";
  const schema::Layout& layout = op.layout();
  const auto calling = [](const char* function, const std::string& attr) {
    return absl::StrCat("[](const Node& node) { return ", function, "(node, ", Quote(attr), "); }");
  };
  return Braced({layout.has_function() ? layout.function()
                 : layout.has_format() ? calling("WithFormat", layout.format())
                 : layout.has_axes()   ? calling("WithMovedAxes", layout.axes())
                                       : "WithSameAttrs",
                 Booleans(layout.broadcasts(), layout.preferred())});
}

std::string OrNull(const std::string& function) { return function.empty() ? "nullptr" : function; }

class DefsWriter : public ArrayWriter {
 public:
  explicit DefsWriter(const std::vector<Family>& families) {
    for (const Family& family : families) {
      for (const schema::Enum& declared : family.files.enum_()) {
        enums_[declared.name()] = Strings(declared.value());
      }
    }
  }

  // Defines an OpDef, and returns its name.
  std::string Def(const Group& group, const Member& member) {
    const schema::Op& op = member.op;
    const std::string& name = group.entry.name();
    const auto typed = [&](bool present, const char* function) {
      return present ? "Typed<" + name + "Args, " + function + ">" : "nullptr";
    };
    const Items fields = {
        Quote(op.type()),
        Quote(name),
        Strings(op.also_named()),
        Inputs(member),
        Outputs(op),
        Strings(op.unused_output()),
        Attrs(op, name + "Attrs"),
        ExtraAttrs(op),
        "{" +
            Booleans(Has(op, schema::VIEW), Has(op, schema::IN_PLACE), Has(op, schema::RANDOM),
                     Has(op, schema::DATA_DEPENDENT), Has(op, schema::INTERNAL),
                     Has(op, schema::CONTROL), Has(op, schema::FLAT), Has(op, schema::COLLECTIVE)) +
            "}",
        SetOf(op.cuda()),
        NewAttrs(group, member),
        "Delete<" + name + "Attrs>",
        member.forward.empty() ? typed(true, "Infer")
                               : "[](const OpCall& call) { return InferBackward(kDefOf" +
                                     member.forward + ", call); }",
        typed(!Has(op, schema::VIEW) && !Has(op, schema::CONTROL), "RunCpu"),
        typed(Has(op, schema::TUNED), "RunTuned"),
        Has(op, schema::CONTROL) ? "[](const OpCall& call, Control& control) { return RunControl(" +
                                       name + "Args::Of(call), control); }"
                                 : "nullptr",
        member.has_backward() ? "&kDefOf" + op.name() + "Backward" : "nullptr",
        member.forward.empty() ? "nullptr" : "&kDefOf" + member.forward,
        Has(op, schema::GRADIENT) ? "DifferentiateTyped<" + name + "Gradient>" : "nullptr",
        OrNull(op.batch()),
        Braced({OrNull(op.cost().multiply_adds()), OrNull(op.cost().touched())}),
        LayoutOf(op)};
    if (member.has_backward())
      absl::StrAppend(&text(), "extern const OpDef kDefOf", op.name(), "Backward;\n");
    absl::StrAppend(&text(), "constexpr OpDef kDefOf", op.name(), " = {\n    ",
                    absl::StrJoin(fields, ",\n    "), "};\n\n");
    return "kDefOf" + op.name();
  }

  // `composite` may be null.
  std::string Alias(const std::string& type, const schema::Alias& alias, const Member* composite) {
    return Braced({Quote(type), alias.function(), Strings(alias.input()), Strings(alias.attr()),
                   Quote(alias.like()), ExtraAttrs(alias), Strings(alias.statistic()),
                   composite != nullptr ? Outputs(composite->op) : "{}",
                   composite != nullptr ? AttrTypes(composite->op) : "{}"});
  }

  // In the order of their names, for a binary search.
  template <class Entry>
  std::string ExtraAttrs(const Entry& entry) {
    std::map<std::string, std::string> values;
    for (const std::string& name : entry.ignored()) values[name] = "{}";
    for (const schema::Fixed& fixed : entry.fixed()) values[fixed.name()] = Strings(fixed.value());
    Items items;
    for (const auto& [name, list] : values)
      items.push_back(absl::StrCat("{", Quote(name), ", ", list, "}"));
    return Array("ExtraAttrDef", items);
  }

 private:
  static std::string Slot(const schema::Slot& slot, int attr = -1, int updates = -1) {
    const bool needs_lod = slot.has_lod() && slot.lod() == schema::Slot::REQUIRED;
    const std::string saved_as = !slot.has_saved_as()               ? "{}"
                                 : slot.saved_as() == schema::INT32 ? "DType::kInt32"
                                                                    : "DType::kInt64";
    return absl::StrCat("{", Quote(slot.name()), ", ", SetOf(slot.dtypes()), ", ",
                        Booleans(slot.optional(), slot.list(), slot.host(), slot.shape_only(),
                                 needs_lod, slot.has_lod(), slot.rows()),
                        ", ", attr, ", ", updates, ", ", saved_as, ", ",
                        Booleans(slot.saved_as_first(), slot.takes_int8()), "}");
  }

  std::string Inputs(const Member& member) {
    Items items;
    for (schema::Slot slot : member.op.input()) {
      if (items.empty()) *slot.mutable_dtypes() = member.op.dtypes();
      items.push_back(Slot(slot));
    }
    for (const AttrInput& input : member.attr_inputs) {
      schema::Slot slot;
      slot.set_name(input.name);
      slot.set_optional(true);
      slot.set_list(input.list);
      slot.set_host(true);
      const schema::Attr& attr = member.op.attr(input.attr);
      if (attr.has_saved_as()) slot.set_saved_as(attr.saved_as());
      items.push_back(Slot(slot, input.attr));
    }
    return Array("SlotDef", items);
  }

  std::string Outputs(const schema::Op& op) {
    Items items;
    for (const schema::Slot& slot : op.output()) {
      int updates = -1;
      for (int i = 0; i < op.input_size(); ++i) {
        if (op.input(i).name() == slot.updates()) updates = i;
      }
      if (slot.has_updates() && updates < 0)
        throw std::runtime_error(op.type() + " has no input " + slot.updates());
      items.push_back(Slot(slot, /*attr=*/-1, updates));
    }
    return Array("SlotDef", items);
  }

  std::string Attrs(const schema::Op& op, const std::string& attrs_struct) {
    Items items;
    for (const schema::Attr& attr : op.attr()) {
      const bool is_enum = attr.type() == schema::Attr::ENUM;
      if (is_enum && !enums_.contains(attr.cpp_type())) {
        throw std::runtime_error(op.type() + "." + attr.name() + " names no enum in its cpp_type");
      }
      items.push_back(absl::StrCat("{", Quote(attr.name()), ", FieldType::", Spell(attr).storage,
                                   ", AttrType::", FileType(attr), ", offsetof(", attrs_struct,
                                   ", ", attr.field(), "), sizeof(decltype(", attrs_struct,
                                   "::", attr.field(), ")), ",
                                   Booleans(!attr.has_default_(), attr.unknown_entries()), ", ",
                                   is_enum ? enums_[attr.cpp_type()] : "{}", "}"));
    }
    return Array("AttrDef", items);
  }

  std::string AttrTypes(const schema::Op& op) {
    Items items;
    for (const schema::Attr& attr : op.attr()) items.push_back("AttrType::" + FileType(attr));
    return Array("AttrType", items);
  }

  // Variants may give one field different defaults.
  static std::string NewAttrs(const Group& group, const Member& member) {
    const schema::Op& op = member.op;
    const std::string& name = group.attrs_owner();
    std::string body = "auto* attrs = new " + name + "Attrs; ";
    if (group.has_variants()) {
      body += "attrs->kind = " + name + "Kind::k" +
              (member.forward.empty() ? op.name() : member.forward) + "; ";
      for (const schema::Attr& attr : op.attr()) {
        body += "attrs->" + attr.field() + " = " + Spell(attr).field_value + "; ";
      }
    }
    return "[](const OpDef&) -> void* { " + body + "return attrs; }";
  }

  std::map<std::string, std::string> enums_;
};

}  // namespace

std::string WriteDefs(const std::vector<Family>& families) {
  DefsWriter writer(families);
  Items defs;
  Items aliases;
  schema::Common common;
  for (const Family& family : families) {
    for (const Group& group : family.groups) {
      for (const Member& member : group.members) defs.push_back("&" + writer.Def(group, member));
    }
    for (const schema::Alias& alias : family.aliases) {
      const Member* composite = nullptr;
      for (const Member& member : family.composites) {
        if (member.op.type() == alias.type()) composite = &member;
      }
      for (const std::string& type : TypesOf(alias))
        aliases.push_back(writer.Alias(type, alias, composite));
    }
    common.MergeFrom(family.files.common());
  }
  const Items registry = {writer.Array("const OpDef*", defs), writer.Array("AliasDef", aliases),
                          writer.ExtraAttrs(common)};
  return absl::StrCat(
      kBanner, IncludeAll(families, "gradients.h"), kDefsPrologue, writer.text(),
      "constexpr OpRegistry kRegistry = {", absl::StrJoin(registry, ", "),
      "};\n\n}  // namespace\n}  // namespace lode::kernels\n\n",
      "const lode::OpRegistry& lode::BuiltinOps() { return kernels::kRegistry; }\n");
}

std::string WriteLibraryHash(size_t schema_hash) {
  return absl::StrCat(kBanner, "#include \"framework/device/backend.h\"\n\n",
                      "uint64_t lode::SchemaHash() { return ", schema_hash, "u; }\n");
}

std::string WriteCudaTable(const std::vector<Family>& families, size_t schema_hash) {
  std::ostringstream out;
  out << kBanner << "#pragma once\n\n"
      << IncludeAll(families, "args.h") << R"(
namespace lode {

struct GpuKernel {
  const char* op_type;
  absl::Status (*launch)(const OpCall&, cuda::Context&);
};

namespace kernels {

template <class Args>
absl::Status LaunchTyped(const OpCall& call, cuda::Context& gpu) {
  return RunCuda(Args::Of(call), gpu);
}

inline constexpr std::initializer_list<GpuKernel> kGpuKernels = {
)";
  for (const Family& family : families) {
    for (const Group& group : family.groups) {
      for (const Member& member : group.members) {
        if (member.op.cuda().empty()) continue;
        out << "    {" << Quote(member.op.type()) << ", LaunchTyped<" << group.entry.name()
            << "Args>},\n";
      }
    }
  }
  out << "};\n\ninline constexpr uint64_t kSchemaHash = " << schema_hash
      << "u;\n\n}  // namespace kernels\n}  // namespace lode\n";
  return out.str();
}

}  // namespace lode::opgen
