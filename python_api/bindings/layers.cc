// Parameters, and the layers that make them.
#include "bindings.h"
#include "framework/builder/block_writer.h"

namespace lode::python {
namespace {

using Name = const std::string&;
using OptionalName = const std::optional<std::string>&;
using Param = const ParameterOptions&;
using OptionalParam = const std::optional<ParameterOptions>&;

Var NamedOrNone(ProgramBuilder& builder, OptionalName name) {
  return name ? Named(builder, *name) : Var();
}

ParameterOptions OrDefault(OptionalParam options) { return options.value_or(ParameterOptions()); }

void BindParameters(nb::module_& module) {
  nb::class_<Initializer>(module, "Initializer")
      .def_static("constant", FillOf)
      .def_static("uniform", &Initializer::Uniform)
      .def_static("normal",
                  [](float mean, float deviation, bool truncated) {
                    Initializer normal = Initializer::Normal(mean, deviation);
                    if (truncated) normal.op_type = "truncated_gaussian_random";
                    return normal;
                  })
      .def_static("by_fans",
                  [](double in, double out, double constant, double gain, bool normal) {
                    return Initializer::ByFans({in, out, constant}, gain, normal);
                  })
      .def_static("values", &Initializer::Values);
  nb::class_<ParameterOptions>(module, "Param")
      .def(nb::init<std::string, std::optional<Initializer>, bool>(), nb::arg(), nb::arg().none(),
           nb::arg());

  module.def("parameter", [](ProgramBuilder& b, const Sizes& shape, Name dtype, Param options) {
    return b.Parameter(Shape(shape), DTypeNamed(dtype), options).name();
  });
  // An op that gives these values in every call.
  module.def("constant", [](ProgramBuilder& b, const Tensor& values) {
    Initializer fill = Initializer::Values(values);
    fill.attrs["shape"] =
        Attribute(Sizes(values.shape().begin(), values.shape().end()), AttrType::kInts);
    fill.attrs["dtype"] = values.dtype();
    const auto outputs = b.AppendOp(fill.op_type, {}, fill.attrs);
    return outputs.empty() ? "" : outputs[0][0].name();
  });
}

void BindDenseLayers(nb::module_& module) {
  module.def("embedding",
             [](ProgramBuilder& b, Name ids, int64_t rows, int64_t width,
                std::optional<int64_t> padding, Name dtype, Param weight, bool sparse) {
               const nn::EmbeddingOptions options = {padding, DTypeNamed(dtype), weight,
                                                     /*keep_column=*/true, sparse};
               return nn::Embedding(Named(b, ids), rows, width, options).name();
             });
  module.def(
      "linear", [](ProgramBuilder& b, Name x, int64_t width, Param weight, OptionalParam bias) {
        return nn::Linear(Named(b, x), width, {bias.has_value(), weight, OrDefault(bias)}).name();
      });
  module.def("conv2d",
             [](ProgramBuilder& b, Name x, int64_t channels, const Sizes& window,
                const Sizes& strides, const Sizes& paddings, Name algorithm, const Sizes& dilations,
                int64_t groups, Name layout, Param weight, OptionalParam bias) {
               return nn::Conv2d(Named(b, x), channels, window,
                                 {strides, paddings, algorithm, dilations, groups, layout,
                                  bias.has_value(), weight, OrDefault(bias)})
                   .name();
             });
  module.def("batch_norm", [](ProgramBuilder& b, Name x, float epsilon, Name layout, bool is_test,
                              bool use_global_stats, float momentum, Param scale, Param bias,
                              Param mean, Param variance) {
    return nn::BatchNorm(Named(b, x), {epsilon, layout, scale, bias, mean, variance, is_test,
                                       use_global_stats, momentum})
        .name();
  });
  module.def("layer_norm",
             [](ProgramBuilder& b, Name x, int axis, float epsilon, Param scale, Param bias) {
               return nn::LayerNorm(Named(b, x), {axis, epsilon, scale, bias}).name();
             });
}

void BindSequenceLayers(nb::module_& module) {
  module.def("sequence_conv", [](ProgramBuilder& b, Name x, int64_t width, int64_t window,
                                 std::optional<int64_t> start, Param weight, OptionalParam bias) {
    return nn::SequenceConv(Named(b, x), width, window,
                            {start, bias.has_value(), weight, OrDefault(bias)})
        .name();
  });
  module.def("gru", [](ProgramBuilder& b, Name x, int64_t width, bool is_reverse, bool origin_mode,
                       Name gate, Name candidate, OptionalName h0, Param weight, Param bias) {
    return nn::DynamicGru(
               Named(b, x), width,
               {is_reverse, origin_mode, gate, candidate, NamedOrNone(b, h0), weight, bias})
        .name();
  });
  module.def("lstm", [](ProgramBuilder& b, Name x, int64_t width, bool is_reverse, bool peepholes,
                        Name gate, Name cell, Name candidate, OptionalName h0, OptionalName c0,
                        Param weight, Param bias) {
    const auto result = nn::DynamicLstm(Named(b, x), width,
                                        {is_reverse, peepholes, gate, cell, candidate,
                                         NamedOrNone(b, h0), NamedOrNone(b, c0), weight, bias});
    return Names{result.hidden.name(), result.cell.name()};
  });
  module.def("crf_transition", [](ProgramBuilder& b, Name emission, Param options) {
    return nn::CrfTransition(Named(b, emission), options).name();
  });
}

}  // namespace

Initializer FillOf(Number value) {
  Initializer fill = Initializer::Constant(
      std::visit([](auto number) { return static_cast<double>(number); }, value));
  if (const auto* integer = std::get_if<int64_t>(&value))
    fill.attrs["str_value"] = std::to_string(*integer);
  return fill;
}

void BindLayers(nb::module_& module) {
  BindParameters(module);
  BindDenseLayers(module);
  BindSequenceLayers(module);
}

}  // namespace lode::python
