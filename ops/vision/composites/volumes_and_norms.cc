#include <algorithm>
#include "framework/graph/translation.h"
#include "ops/elementwise/composites/expr.h"
#include "ops/vision/args.h"

namespace lode::kernels {
namespace {

using Numbers = std::vector<int64_t>;

bool HasChannelsLast(const Translation& t) { return t.Text("data_format").ends_with('C'); }

std::string EmitOn(Translation& t, const char* type, const std::string& x, AttrMap attrs,
                   std::string out = {}) {
  return t.Emit(type, {{"X", {x}}}, std::move(attrs), std::move(out));
}

std::string Flattened(Translation& t, const std::string& x, int first, int last) {
  return EmitOn(t, "flatten_contiguous_range", x, {{"start_axis", first}, {"stop_axis", last}});
}

// `x` with the first `leading` sizes of `head`, then what is left, then `tail`'s sizes from axis
// `first` on. `tail` has rank 4.
std::string Unflattened(Translation& t, const std::string& x, const std::string& head, int leading,
                        const std::string& tail, int first) {
  const auto sizes = [&](const std::string& of, int64_t begin, int64_t end) {
    return t.Emit("slice", {{"Input", {t.Emit("shape", {{"Input", {of}}})}}},
                  {{"axes", Numbers{0}}, {"starts", Numbers{begin}}, {"ends", Numbers{end}}});
  };
  const std::string rest =
      t.Emit("fill_constant", {}, {{"shape", Numbers{1}}, {"dtype", DType::kInt32}, {"value", -1}});
  return t.Emit(
      "reshape2",
      {{"X", {x}}, {"ShapeTensor", {sizes(head, 0, leading), rest, sizes(tail, first, 4)}}},
      {{"shape", Numbers{}}});
}

// The attributes of an op on volumes, as those for the depth and those for the height and width.
struct VolumeAttrs {
  static absl::StatusOr<VolumeAttrs> Of(const OpDesc& op) {
    VolumeAttrs split = {op.attrs, op.attrs};
    for (const std::string name : {"ksize", "strides", "dilations", "paddings"}) {
      const bool pads = name == "paddings";
      Numbers all = op.attrs.contains(name) ? op.attrs.at(name).ints : Numbers(3, pads ? 0 : 1);
      if (pads && all.size() == 3) all = {all[0], all[0], all[1], all[1], all[2], all[2]};
      LODE_REQUIRE(all.size() == (pads ? 6 : 3), "'", name, "' has ", all.size(),
                   " entries, but needs 3", pads ? " or 6" : "");
      split.plane[name] = Numbers(all.begin() + (pads ? 2 : 1), all.end());
      split.depth[name] = pads ? Numbers{all[0], all[1], 0, 0} : Numbers{all[0], 1};
    }
    split.plane["data_format"] = split.depth["data_format"] = "NCHW";
    return split;
  }

  AttrMap plane;
  AttrMap depth;  // For images of one column, whose height is the depth.
};

}  // namespace

absl::Status TranslateAffineChannel(Translation& t) {
  // As in Paddle, "AnyLayout" means that the channels are last.
  const AttrMap attrs = {{"axis", t.Text("data_layout") == "NCHW" ? 1 : -1}};
  const std::string scaled =
      t.Emit("elementwise_mul", {{"X", {t.Input("X")}}, {"Y", {t.Input("Scale")}}}, attrs);
  t.Emit("elementwise_add", {{"X", {scaled}}, {"Y", {t.Input("Bias")}}}, attrs, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateConv3d(Translation& t) {
  LODE_ASSIGN_OR_RETURN(VolumeAttrs attrs, VolumeAttrs::Of(t.op()));
  const std::string algorithm = t.Text("padding_algorithm");
  const Expr filter = Expr::Input(t, "Filter");
  const bool last = HasChannelsLast(t);
  Expr x = Expr::Input(t, "Input");
  for (const auto& [slot, type] : {std::pair("Input", x.type()), {"Filter", filter.type()}}) {
    if (type != nullptr) LODE_RETURN_IF_ERROR(CheckRank(slot, *type, 5));
  }
  if (last) x = x.Transpose({0, 4, 1, 2, 3});
  const int64_t stride = attrs.depth["strides"].ints[0];
  const int64_t dilation = algorithm == "SAME" ? 1 : attrs.depth["dilations"].ints[0];
  LODE_REQUIRE(std::min(stride, dilation) > 0 && std::max(stride, dilation) <= INT32_MAX,
               "strides and dilations must be positive, and fit int32");

  // The depths are known only at run time, so the windows are found by arithmetic on shapes.
  const auto number = [&](int64_t value) {
    return Expr::Constant(t, DType::kInt32, static_cast<double>(value), {1});
  };
  const Expr taps = filter.Size(2);
  if (const Numbers& pads = attrs.depth["paddings"].ints; algorithm == "SAME") {
    const Expr spare = (x.Size(2) + -1).With("elementwise_mod", number(stride));
    const Expr total = (taps - spare + -1).With("elementwise_max", number(0));
    const Expr front = total / number(2);
    const Expr amounts =
        Expr::OfList("concat", {Expr::Constant(t, DType::kInt32, 0, {4}), front, total - front});
    x = x.Into("pad3d", "X", {{"Paddings", {amounts.name()}}}, {{"paddings", Numbers(6)}});
  } else if (algorithm != "VALID" && (pads[0] | pads[1]) != 0) {
    x = x.Then("pad", {{"paddings", Numbers{0, 0, 0, 0, pads[0], pads[1], 0, 0, 0, 0}}});
  }
  const auto range = [&](const Expr& end, int64_t step) {
    return number(0).Into("range", "Start",
                          {{"End", {end.name()}}, {"Step", {number(step).name()}}});
  };
  // A volume that is too shallow still gets a window, whose gathering then fails.
  const Expr starts = range(
      (x.Size(2) - (taps + -1) * number(dilation)).With("elementwise_max", number(1)), stride);
  const Expr layers = starts.Unsqueeze({1}) + range(taps, 1) * number(dilation);
  const Expr windows = x.Into("gather", "X", {{"Index", {layers.Flatten(0).name()}}}, {{"axis", 2}})
                           .ReshapeTo({x.Sizes(0, 2), layers.Sizes(0, 2), x.Sizes(3, 5)});

  // The windows of all the volumes are one batch of images, with a channel for each channel and
  // tap.
  const Expr images = windows.Transpose({0, 2, 1, 3, 4, 5}).Flatten(2, 3).Flatten(0, 1);
  const Expr planes = images.Into("conv2d", "Input", {{"Filter", {filter.Flatten(1, 2).name()}}},
                                  attrs.plane, "Output");
  return planes.ReshapeTo({x.Size(0), starts.Size(0), planes.Sizes(1, 4)})
      .Transpose(last ? Numbers{0, 1, 3, 4, 2} : Numbers{0, 2, 1, 3, 4})
      .WriteTo("Output");
}

absl::Status TranslateLrn(Translation& t) {
  const std::string x = t.Input("X");
  const int64_t n = t.Integer("n", 5);
  const int64_t margin = n / 2;
  LODE_REQUIRE(n > 0 && n % 2 == 1, "n is ", n, ", but must be odd and positive");
  // The channels become one side of a single image, which is then pooled.
  const bool last = HasChannelsLast(t);
  const std::string squares = Flattened(t, EmitOn(t, "square", x, {}), last ? 1 : 2, last ? 2 : 3);
  const std::string means =
      EmitOn(t, "pool2d", EmitOn(t, "unsqueeze2", squares, {{"axes", Numbers{1}}}),
             {{"pooling_type", "avg"},
              {"exclusive", false},
              {"ksize", last ? Numbers{1, n} : Numbers{n, 1}},
              {"paddings", last ? Numbers{0, margin} : Numbers{margin, 0}}});
  const std::string base =
      EmitOn(t, "scale", means,
             {{"scale", t.Real("alpha", 1e-4) * static_cast<double>(n)}, {"bias", t.Real("k", 2)}});
  const std::string factors =
      t.Emit("reshape2",
             {{"X", {EmitOn(t, "pow", base, {{"factor", -t.Real("beta", 0.75)}})}},
              {"Shape", {t.Emit("shape", {{"Input", {x}}})}}},
             {{"shape", Numbers{}}});
  t.Emit("elementwise_mul", {{"X", {x}}, {"Y", {factors}}}, {}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateOldInterpolation(Translation& t) {
  OpDesc op = t.op();
  op.type += "_v2";
  op.attrs["size_only"] = true;
  t.Emit(std::move(op));
  return absl::OkStatus();
}

absl::Status TranslatePool3d(Translation& t) {
  LODE_ASSIGN_OR_RETURN(VolumeAttrs attrs, VolumeAttrs::Of(t.op()));
  const bool last = HasChannelsLast(t);
  const std::string x =
      last ? EmitOn(t, "transpose2", t.Input("X"), {{"axis", Numbers{0, 4, 1, 2, 3}}})
           : t.Input("X");
  const std::string layers = EmitOn(t, "pool2d", Flattened(t, x, 0, 1), attrs.plane);
  // Each pixel becomes a channel of an image that has one column.
  const std::string columns =
      EmitOn(t, "unsqueeze2", Flattened(t, layers, 2, 3), {{"axes", Numbers{2}}});
  attrs.depth["data_format"] = "NHWC";
  const std::string pooled =
      Unflattened(t, EmitOn(t, "pool2d", columns, attrs.depth), x, 2, layers, 2);
  EmitOn(t, last ? "transpose2" : "assign", pooled, {{"axis", Numbers{0, 2, 3, 4, 1}}},
         t.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
