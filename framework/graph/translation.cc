#include "framework/graph/translation.h"

#include "framework/base/status.h"
#include "framework/op/convert.h"
#include "framework/op/support.h"

namespace lode {

absl::Status Translation::Run(const AliasDef& alias) {
  LODE_RETURN_IF_ERROR(CheckUses(op_));
  const absl::Status translated = alias.translate(*this);
  return status_.ok() ? translated : status_;
}

std::vector<std::string> Translation::Inputs(std::string_view slot) const {
  const auto found = op_.inputs.find(slot);
  return found != op_.inputs.end() ? found->second : std::vector<std::string>();
}

std::string Translation::Input(std::string_view slot) { return Only(op_.inputs, slot); }

std::string Translation::Output(std::string_view slot) { return Only(op_.outputs, slot); }

int64_t Translation::Integer(std::string_view name, int64_t fallback) {
  const Attribute* value = Number(name);
  if (value == nullptr) return fallback;
  return value->ints.empty() ? ConvertTo<int64_t>(value->floats[0]) : value->ints[0];
}

double Translation::Real(std::string_view name, double fallback) {
  const Attribute* value = Number(name);
  if (value == nullptr) return fallback;
  return value->ints.empty() ? value->floats[0] : static_cast<double>(value->ints[0]);
}

std::string Translation::Text(std::string_view name, std::string_view fallback) const {
  const auto found = op_.attrs.find(name);
  return found != op_.attrs.end() ? Cat(found->second) : std::string(fallback);
}

std::vector<int64_t> Translation::Integers(std::string_view name) {
  const auto found = op_.attrs.find(name);
  if (found == op_.attrs.end()) return {};
  if (!found->second.floats.empty() || !found->second.strings.empty())
    status_.Update(Invalid("attribute '", name, "' is '", found->second, "': expected integers"));
  return found->second.ints;
}

void Translation::Emit(OpDesc op) {
  if (const OpDef* def = FindOp(op.type)) {
    std::erase_if(op.attrs, [&](const auto& attr) { return def->FindAttr(attr.first) == nullptr; });
  }
  if (status_.ok()) status_ = Import(op);
}

std::string Translation::Emit(std::string type, SlotMap inputs, AttrMap attrs, std::string out) {
  if (out.empty()) out = Temporary();
  Emit({std::move(type), std::move(inputs), {{"Out", {out}}}, std::move(attrs)});
  return out;
}

std::string Translation::Only(const SlotMap& slots, std::string_view slot) {
  const auto found = slots.find(slot);
  if (found != slots.end() && found->second.size() == 1) return found->second[0];
  status_.Update(Invalid("slot ", slot, " needs one variable"));
  return {};
}

const Attribute* Translation::Number(std::string_view name) {
  const auto found = op_.attrs.find(name);
  if (found == op_.attrs.end()) return nullptr;
  if (found->second.ints.size() + found->second.floats.size() == 1) return &found->second;
  status_.Update(Invalid("attribute '", name, "' is '", found->second, "': expected a number"));
  return nullptr;
}

}  // namespace lode
