#include "tools/opgen/check.h"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <string>

namespace lode::opgen {
namespace {

using Names = std::set<std::string>;

void Claim(Names& names, const std::string& name, const std::string& owner) {
  if (!names.insert(name).second) throw std::runtime_error(owner + " lists " + name + " again");
}

// Adds an entry's fixed and ignored attributes to `names`, which holds those that it implements.
template <class Entry>
void ClaimExtras(const Entry& entry, const std::string& owner, const Names& common, Names& names) {
  for (const schema::Fixed& fixed : entry.fixed()) {
    Claim(names, fixed.name(), owner);
    if (fixed.value().empty())
      throw std::runtime_error(owner + " fixes " + fixed.name() + " at no value");
  }
  for (const std::string& name : entry.ignored()) {
    Claim(names, name, owner);
  }
  const auto repeated = std::ranges::find_first_of(entry.ignored(), common);
  if (repeated != entry.ignored().end())
    throw std::runtime_error(owner + " ignores " + *repeated + ", which `common` lists already");
}

void CheckEntry(const schema::Op& op, const Names& common) {
  const std::string& owner = op.has_type() ? op.type() : op.name();
  const auto check_saved_as = [&](const auto& source) {
    if (source.has_saved_as() && source.saved_as() != schema::INT32 &&
        source.saved_as() != schema::INT64)
      throw std::runtime_error(owner + "." + source.name() + " must be saved as INT32 or INT64");
  };
  for (const schema::Slot& slot : op.input()) check_saved_as(slot);
  Names names;
  for (const schema::Attr& attr : op.attr()) {
    Claim(names, attr.name(), owner);
    check_saved_as(attr);
  }
  ClaimExtras(op, owner, common, names);
  for (const schema::Op& variant : op.variant()) CheckEntry(variant, common);
}

void CheckLayout(const schema::Op& op) {
  const schema::Layout& layout = op.layout();
  if (!layout.has_format() && !layout.has_axes()) return;
  const std::string& name = layout.has_format() ? layout.format() : layout.axes();
  if (std::ranges::count(op.attr(), name, &schema::Attr::name) == 0)
    throw std::runtime_error("the layout of " + op.type() + " names no attribute of it: " + name);
}

void CheckAlias(const schema::Alias& alias, const Names& common, const Names& ops) {
  Names names;
  for (const std::string& name : alias.attr()) Claim(names, name, alias.type());
  ClaimExtras(alias, alias.type(), common, names);
  if (!alias.has_function() || !alias.has_doc() || alias.input().empty())
    throw std::runtime_error(alias.type() + " needs a function, a doc and its inputs");
  if (alias.has_like() && !ops.contains(alias.like()))
    throw std::runtime_error(alias.type() + " is like " + alias.like() + ", which is no op");
}

}  // namespace

void CheckFamilies(const std::vector<Family>& families) {
  Names common;
  Names ops;
  for (const Family& family : families) {
    ClaimExtras(family.files.common(), "`common`", {}, common);
    for (const Group& group : family.groups) {
      for (const Member& member : group.members) {
        for (const std::string& type : TypesOf(member.op)) Claim(ops, type, family.name);
        CheckLayout(member.op);
      }
    }
  }
  Names aliases;
  for (const Family& family : families) {
    for (const schema::Op& op : family.files.op()) CheckEntry(op, common);
    for (const schema::Alias& alias : family.aliases) {
      CheckAlias(alias, common, ops);
      for (const std::string& type : TypesOf(alias)) Claim(aliases, type, family.name);
    }
  }
}

void CheckPasses(const schema::Passes& passes) {
  Names later;
  for (auto pass = passes.pass().rbegin(); pass != passes.pass().rend(); ++pass) {
    if (!pass->has_doc()) throw std::runtime_error("the pass " + pass->name() + " needs a doc");
    if (pass->has_needs() && !later.contains(pass->needs()))
      throw std::runtime_error(pass->name() + " needs " + pass->needs() +
                               ", which is no later pass");
    Claim(later, pass->name(), "the list of passes");
  }
}

}  // namespace lode::opgen
