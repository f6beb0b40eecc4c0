#include "tools/opgen/schema.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <stdexcept>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace lode::opgen {
namespace {

void FillInNames(schema::Op& op) {
  if (!op.has_name()) op.set_name(CamelCase(op.type()));
  for (auto* slots : {op.mutable_input(), op.mutable_output()}) {
    for (schema::Slot& slot : *slots) {
      if (!slot.has_field()) slot.set_field(SnakeCase(slot.name()));
    }
  }
  for (schema::Attr& attr : *op.mutable_attr()) {
    if (!attr.has_field()) attr.set_field(SnakeCase(attr.name()));
    if (!attr.has_type()) throw std::runtime_error(op.name() + "." + attr.name() + " has no type");
  }
}

Member MakeMember(schema::Op op) {
  const bool lacks_dtypes = op.dtypes().empty() && !op.input().empty() && !op.has_function();
  if (!op.has_doc() || op.output().empty() || lacks_dtypes) {
    throw std::runtime_error(op.type() + " needs a doc, an output, and dtypes if it has inputs");
  }
  std::vector<AttrInput> inputs;
  for (int i = 0; i < op.attr_size(); ++i) {
    if (op.attr(i).variable()) inputs.push_back({op.attr(i).name(), i, true, true});
    for (const std::string& from : op.attr(i).from()) {
      inputs.push_back({from.substr(0, from.find('[')), i, from.ends_with("[]"), false});
    }
  }
  return {std::move(op), std::move(inputs)};
}

// Gives each of a variant's `spellings` the fields that it leaves out, and takes them from the
// entry.
template <class Spelling>
void Inherit(google::protobuf::RepeatedPtrField<Spelling>& entry,
             google::protobuf::RepeatedPtrField<Spelling>& spellings) {
  if (entry.empty()) return;
  for (Spelling& spelling : spellings) {
    std::vector<const google::protobuf::FieldDescriptor*> own;
    spelling.GetReflection()->ListFields(spelling, &own);
    Spelling inherited = entry[0];
    for (const auto* field : own) inherited.GetReflection()->ClearField(&inherited, field);
    spelling.MergeFrom(inherited);
  }
  entry.Clear();
}

schema::Op Merge(schema::Op entry, schema::Op variant) {
  FillInNames(variant);
  if (variant.pir().empty() && !entry.pir().empty()) variant.add_pir();
  Inherit(*entry.mutable_pir(), *variant.mutable_pir());
  Inherit(*entry.mutable_python(), *variant.mutable_python());
  entry.clear_variant();
  if (!variant.dtypes().empty()) entry.clear_dtypes();
  if (!variant.cuda().empty()) entry.clear_cuda();
  if (variant.has_backward()) entry.mutable_backward()->clear_reads();
  entry.MergeFrom(variant);
  return entry;
}

Group MakeGroup(schema::Op entry) {
  FillInNames(entry);
  if (!entry.has_batch() && std::ranges::any_of(entry.input(), &schema::Slot::rows)) {
    entry.set_batch("FollowRows");
  }
  Group group{entry, {}, {}};
  if (!group.has_variants()) group.members.push_back(MakeMember(entry));
  for (const schema::Op& variant : entry.variant()) {
    group.members.push_back(MakeMember(Merge(entry, variant)));
  }
  std::set<std::string> seen;
  for (const Member& member : group.members) {
    for (const schema::Attr& attr : member.op.attr()) {
      if (seen.insert(attr.field()).second) group.fields.push_back(attr);
    }
  }
  return group;
}

schema::Slot GradientOf(const schema::Slot& slot, bool optional) {
  schema::Slot gradient;
  gradient.set_name(slot.name() + "@GRAD");
  gradient.set_field("d_" + slot.field());
  gradient.set_list(slot.list());
  gradient.set_optional(optional);
  gradient.add_dtypes(schema::FLOAT);
  return gradient;
}

// `read_by_any` is what some member of the group reads, as they all have the same slots.
schema::Op BackwardOf(const schema::Op& forward, const std::vector<std::string>& read_by_any) {
  const schema::Backward& backward = forward.backward();
  schema::Op op;
  op.set_type(forward.type() + "_backward");
  op.set_name(forward.name() + "Backward");
  op.set_doc("The gradients of " + forward.type() + ".");
  *op.mutable_attr() = forward.attr();
  for (schema::Attr& attr : *op.mutable_attr()) attr.clear_saved_as();
  *op.mutable_fixed() = forward.fixed();
  *op.mutable_ignored() = forward.ignored();
  *op.mutable_dtypes() = forward.dtypes();
  *op.mutable_cuda() = backward.cuda();
  *op.mutable_trait() = backward.trait();
  op.add_trait(schema::AUXILIARY);
  if (Has(forward, schema::COPIES)) op.add_trait(schema::COPIES);
  if (forward.cost().has_multiply_adds())
    op.mutable_cost()->set_multiply_adds(forward.cost().multiply_adds());
  for (schema::Slot slot : forward.input()) {
    if (absl::c_linear_search(backward.gives(), slot.name())) {
      *op.add_output() = GradientOf(slot, /*optional=*/true);
      if (slot.has_lod()) op.mutable_output()->rbegin()->set_lod(schema::Slot::READ);
      if (op.input().empty()) *op.mutable_dtypes() = op.output(0).dtypes();
    }
    slot.clear_saved_as();  // Paddle does not run these ops.
    slot.clear_saved_as_first();
    slot.set_shape_only(!slot.host() && !absl::c_linear_search(backward.reads(), slot.name()));
    *op.add_input() = slot;
  }
  bool takes_one = false;
  for (schema::Slot slot : forward.output()) {
    if (backward.takes().empty() ? !takes_one
                                 : absl::c_linear_search(backward.takes(), slot.name())) {
      *op.add_input() = GradientOf(slot, /*optional=*/takes_one);
      takes_one = true;
    }
    if (!absl::c_linear_search(read_by_any, slot.name())) continue;
    slot.set_optional(false);
    slot.set_shape_only(!absl::c_linear_search(backward.reads(), slot.name()));
    if (slot.has_lod()) slot.set_lod(schema::Slot::READ);
    slot.clear_updates();
    slot.clear_dtypes();
    slot.add_dtypes(schema::ANY);
    *op.add_input() = slot;
  }
  if (op.output_size() != backward.gives_size() || !takes_one) {
    throw std::runtime_error(op.type() + " names a slot that " + forward.type() + " lacks");
  }
  return op;
}

Group MakeBackwardGroup(const Group& forward) {
  std::vector<std::string> reads;
  for (const Member& member : forward.members) {
    const auto& names = member.op.backward().reads();
    reads.insert(reads.end(), names.begin(), names.end());
  }
  Group group{BackwardOf(forward.entry, reads), {}, {}, forward.entry.name()};
  *group.entry.mutable_variant() = forward.entry.variant();
  for (const Member& member : forward.members) {
    if (!member.has_backward()) continue;
    group.members.push_back(MakeMember(BackwardOf(member.op, reads)));
    group.members.back().forward = member.op.name();
  }
  return group;
}

// How a file that holds the composite is read.
schema::Alias AliasOf(const schema::Op& composite) {
  schema::Alias alias;
  alias.set_type(composite.type());
  alias.set_function(composite.function());
  alias.set_doc(composite.doc());
  if (composite.has_like()) alias.set_like(composite.like());
  *alias.mutable_fixed() = composite.fixed();
  *alias.mutable_ignored() = composite.ignored();
  for (const schema::Slot& slot : composite.input()) alias.add_input(slot.name());
  for (const schema::Attr& attr : composite.attr()) alias.add_attr(attr.name());
  return alias;
}

void MergeFile(const std::filesystem::path& path, google::protobuf::Message& message) {
  std::ifstream file(path);
  google::protobuf::io::IstreamInputStream stream(&file);
  if (!file || !google::protobuf::TextFormat::Merge(&stream, &message)) {
    throw std::runtime_error("cannot parse " + path.string());
  }
}

}  // namespace

std::vector<const Member*> Family::Members() const {
  std::vector<const Member*> members;
  for (const Group& group : groups) {
    for (const Member& member : group.members) members.push_back(&member);
  }
  for (const Member& composite : composites) members.push_back(&composite);
  return members;
}

bool Member::has_backward() const { return op.has_backward() && !Has(op, schema::FLAT); }

bool Group::has_cuda() const {
  return std::ranges::any_of(members, [](const Member& m) { return !m.op.cuda().empty(); });
}

bool Group::AnyMemberHas(schema::Trait trait) const {
  return std::ranges::any_of(members, [&](const Member& m) { return Has(m.op, trait); });
}

Family ReadFamily(const std::filesystem::path& folder) {
  Family family;
  family.name = folder.filename();
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  for (const std::filesystem::path& path : paths) {
    if (path.extension() == ".textproto") MergeFile(path, family.files);
  }
  for (const schema::Op& entry : family.files.op()) {
    family.groups.push_back(MakeGroup(entry));
    if (entry.has_backward()) family.groups.push_back(MakeBackwardGroup(family.groups.back()));
  }
  family.aliases.assign(family.files.alias().begin(), family.files.alias().end());
  for (schema::Op composite : family.files.composite()) {
    FillInNames(composite);
    family.aliases.push_back(AliasOf(composite));
    family.composites.push_back(MakeMember(std::move(composite)));
  }
  return family;
}

schema::Passes ReadPasses(const std::filesystem::path& file) {
  schema::Passes passes;
  MergeFile(file, passes);
  return passes;
}

bool Has(const schema::Op& op, schema::Trait trait) {
  return absl::c_linear_search(op.trait(), trait);
}

std::vector<std::string> DTypeNames(const google::protobuf::RepeatedField<int>& sets) {
  static const std::map<int, std::string> kMembers = {
      {schema::ANY, "Float32 Float64 Int32 Int64 Bool Int8 UInt8 Int16 UInt16 Float16 BFloat16"},
      {schema::FLOAT, "Float32 Float64"},
      {schema::INDEX, "Int32 Int64"},
      {schema::NUMBER, "Float32 Float64 Int32 Int64"},
      {schema::BOOL, "Bool"},
      {schema::FLOAT32, "Float32"},
      {schema::INT32, "Int32"},
      {schema::INT64, "Int64"},
      {schema::UINT8, "UInt8"},
      {schema::INT8, "Int8"},
      {schema::INT16, "Int16"}};
  std::vector<std::string> names;
  for (const int set : sets) {
    for (const auto name : absl::StrSplit(kMembers.at(set), ' ')) names.emplace_back(name);
  }
  return names;
}

std::string CamelCase(const std::string& name) {
  const bool shouting = name == absl::AsciiStrToUpper(name);
  std::string camel;
  bool word_starts = true;
  for (const char letter : shouting ? absl::AsciiStrToLower(name) : name) {
    if (absl::ascii_isalnum(letter)) camel += word_starts ? absl::ascii_toupper(letter) : letter;
    word_starts = !absl::ascii_isalnum(letter);
  }
  return camel;
}

std::string SnakeCase(const std::string& name) {
  std::string snake;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && absl::ascii_isupper(name[i]) && absl::ascii_islower(name[i - 1])) snake += '_';
    snake += absl::ascii_tolower(name[i]);
  }
  return snake;
}

}  // namespace lode::opgen
