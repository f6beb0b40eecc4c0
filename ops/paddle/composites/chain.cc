#include "ops/paddle/composites/chain.h"

#include <optional>
#include <utility>

#include "framework/base/status.h"

namespace lode::kernels {
namespace {

struct PlainActivation {
  const char* type;
  AttrMap attrs = {};
};

std::optional<PlainActivation> FromOneDnn(const std::string& name, float alpha, float beta) {
  for (const char* same : {"abs", "mish", "sigmoid", "sqrt", "tanh"}) {
    if (name == same) return {{same}};
  }
  if (name == "relu" || name == "leaky_relu") {
    return alpha == 0 ? PlainActivation{"relu"} : PlainActivation{"leaky_relu", {{"alpha", alpha}}};
  }
  if (name == "gelu" || name == "gelu_erf" || name == "gelu_tanh") {
    return {{"gelu", {{"approximate", name == "gelu_tanh"}}}};
  }
  // Before Paddle 2.5, relu6 had its bound in alpha, and hard_swish had no parameters.
  if (name == "relu6" && (alpha == 0 || beta == 0)) {
    return {{"relu6", {{"threshold", alpha + beta}}}};
  }
  if (name == "hard_swish" && alpha == 0 && beta == 0) return {{"hard_swish"}};
  if (name == "hard_swish" && alpha > 0) {
    return {
        {"hard_swish", {{"threshold", 1 / alpha}, {"scale", 1 / alpha}, {"offset", beta / alpha}}}};
  }
  if (name == "clip" || name == "relu6") return {{"clip", {{"min", alpha}, {"max", beta}}}};
  if (name == "hard_sigmoid") return {{"hard_sigmoid", {{"slope", alpha}, {"offset", beta}}}};
  if (name == "swish") return {{"swish", {{"beta", alpha}}}};
  return std::nullopt;
}

}  // namespace

PlainChain::PlainChain(Translation& translation, OpDesc first, const char* result)
    : t_(translation), last_(std::move(first)), result_(result) {}

PlainChain& PlainChain::Then(const char* type, AttrMap attrs, SlotMap others) {
  others["X"] = {t_.Temporary()};
  EmitLast(others["X"][0]);
  last_ = {type, std::move(others), {}, std::move(attrs)};
  result_ = "Out";
  return *this;
}

PlainChain& PlainChain::ThenWith(const char* type, const char* to, const char* from) {
  const std::vector<int64_t> list = t_.Integers(from);
  return list.empty() ? *this : Then(type, {{to, Attribute(list, AttrType::kInts)}});
}

PlainChain& PlainChain::Add(const std::vector<std::string>& term, int axis) {
  return term.empty() ? *this : Then("elementwise_add", {{"axis", axis}}, {{"Y", term}});
}

PlainChain& PlainChain::Scale(double factor) {
  return factor == 1 ? *this : Then("scale", {{"scale", static_cast<float>(factor)}});
}

PlainChain& PlainChain::Activate(const char* attr) {
  const std::string name = t_.Text(attr);
  if (name.empty()) return *this;
  const auto plain = FromOneDnn(name, static_cast<float>(t_.Real("fuse_alpha", 0)),
                                static_cast<float>(t_.Real("fuse_beta", 0)));
  if (plain) return Then(plain->type, plain->attrs);
  status_.Update(Invalid("attribute '", attr, "' is '", name,
                         "', which is no activation that Lode implements with that fuse_alpha; ",
                         "export the model without Paddle's optimisation"));
  return *this;
}

PlainChain& PlainChain::PostOps() {
  return Activate("fuse_activation")
      .Scale(t_.Real("fused_output_scale", 1))
      .ThenWith("unsqueeze2", "axes", "fused_unsqueeze2_axes")
      .ThenWith("reshape2", "shape", "fused_reshape2_shape");
}

absl::Status PlainChain::Finish(const char* slot) {
  EmitLast(t_.Output(slot));
  return status_;
}

void PlainChain::EmitLast(const std::string& out) {
  last_.outputs[result_] = {out};
  t_.Emit(std::move(last_));
}

}  // namespace lode::kernels
