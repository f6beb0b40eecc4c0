// Gradients and optimizers.
#include "bindings.h"

namespace lode::python {
namespace {

using OptionalNames = std::vector<std::optional<std::string>>;
using NamePairs = std::vector<std::pair<std::string, std::string>>;

void BindGradients(nb::module_& module) {
  module.def("stops_gradient", [](ProgramBuilder& b, const std::string& name) {
    return Named(b, name).desc().stop_gradient;
  });
  module.def("stop_gradient", [](ProgramBuilder& b, const std::string& name, bool stop) {
    b.StopGradient(Named(b, name), stop);
  });
  module.def("gradients", [](ProgramBuilder& b, const Names& targets, const Names& inputs,
                             const OptionalNames& starts, const Names& stop) {
    GradientOptions options = {.stop = VarsOf(b, stop)};
    for (const auto& start : starts) {
      options.target_gradients.push_back(start ? Named(b, *start) : Var());
    }
    return NamesOf(Gradients(VarsOf(b, targets), VarsOf(b, inputs), options));
  });
  module.def("append_backward", [](ProgramBuilder& b, const std::string& loss,
                                   const Names& parameters, const Names& stop) {
    NamePairs pairs;
    for (const auto& [parameter, gradient] :
         AppendBackward(Named(b, loss), {VarsOf(b, parameters), VarsOf(b, stop)})) {
      pairs.emplace_back(parameter.name(), gradient.name());
    }
    return pairs;
  });
}

void BindOptimizers(nb::module_& module) {
  namespace opt = optimizer;
  nb::class_<opt::Sgd>(module, "Sgd").def(nb::init<>());
  nb::class_<opt::Momentum>(module, "Momentum").def(nb::init<float, bool, float>());
  nb::class_<opt::Adagrad>(module, "Adagrad").def(nb::init<float, float>());
  nb::class_<opt::Adam>(module, "Adam").def(nb::init<float, float, float, bool>());
  nb::class_<opt::AdamW>(module, "AdamW").def(nb::init<opt::Adam, float>());
  nb::class_<opt::RowwiseAdagrad>(module, "RowwiseAdagrad").def(nb::init<float, float>());
  nb::class_<opt::Ftrl>(module, "Ftrl").def(nb::init<float, float, float>());
  nb::class_<opt::RmsProp>(module, "RmsProp").def(nb::init<float, float, float, bool>());
  nb::class_<opt::Adadelta>(module, "Adadelta").def(nb::init<float, float>());
  nb::class_<opt::Adamax>(module, "Adamax").def(nb::init<float, float, float>());
  nb::class_<opt::Lamb>(module, "Lamb").def(nb::init<float, float, float, float, bool>());
  nb::class_<opt::Decay>(module, "Decay").def(nb::init<float, float>());
  nb::class_<opt::ClipByValue>(module, "ClipByValue").def(nb::init<float, float>());
  nb::class_<opt::ClipByNorm>(module, "ClipByNorm").def(nb::init<float>());
  nb::class_<opt::ClipByGlobalNorm>(module, "ClipByGlobalNorm").def(nb::init<float>());
  nb::class_<opt::Override>(module, "Override").def(nb::init<opt::Rule, opt::Decay, float, bool>());

  module.def("state", [](ProgramBuilder& b, const std::string& name, const Sizes& shape,
                         const std::string& dtype, Number value) {
    return b.State(name, Shape(shape), DTypeNamed(dtype), FillOf(value)).name();
  });
  module.def(
      "apply_gradients",
      [](ProgramBuilder& b, const NamePairs& pairs, const std::string& rate,
         const std::map<std::string, opt::Override>& overrides, const nb::callable& name_state,
         const opt::Clip& clip) {
        std::vector<ParameterGradient> gradients;
        for (const auto& [parameter, gradient] : pairs) {
          gradients.push_back({Named(b, parameter), Named(b, gradient)});
        }
        opt::ApplyGradients(gradients, {.learning_rate = Named(b, rate),
                                        .clip = clip,
                                        .overrides = overrides,
                                        .name_state = [&](const std::string& stem) {
                                          return CallBack<std::string>(name_state, stem);
                                        }});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace

void BindTraining(nb::module_& module) {
  BindGradients(module);
  BindOptimizers(module);
}

}  // namespace lode::python
