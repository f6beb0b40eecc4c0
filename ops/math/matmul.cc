#include "ops/math/matmul.h"

#include <algorithm>
#include <string>
#include <vector>

#include "framework/base/parallel.h"
#include "framework/graph/translation.h"
#include "ops/simd/gemm.h"

namespace lode::kernels {
namespace {

// The last two axes of an operand, after any transposition.
struct MatrixSizes {
  int64_t rows;
  int64_t columns;
};

MatrixSizes LastTwoAxes(const Shape& shape, bool transposed) {
  const int64_t rows = shape[shape.rank() - 2];
  return transposed ? MatrixSizes{shape.back(), rows} : MatrixSizes{rows, shape.back()};
}

// A vector is a row on the left and a column on the right, transposed or not.
MatrixSizes LeftMatrix(const Shape& x, const MatmulAttrs& attrs) {
  return x.rank() == 1 ? MatrixSizes{1, x[0]} : LastTwoAxes(x, attrs.trans_x);
}

MatrixSizes RightMatrix(const Shape& y, const MatmulAttrs& attrs) {
  return y.rank() == 1 ? MatrixSizes{y[0], 1} : LastTwoAxes(y, attrs.trans_y);
}

int BatchRank(const Shape& x, const Shape& y) { return std::max({x.rank(), y.rank(), 2}) - 2; }

// An operand's size along one of the product's `batch_rank` batch axes.
int64_t BatchSizeAt(const Shape& shape, int axis, int batch_rank) {
  const int own_axis = axis - batch_rank + shape.rank() - 2;
  return own_axis < 0 ? 1 : shape[own_axis];
}

void SetMatrixStrides(const Shape& shape, MatrixSizes sizes, bool transposed, int batch_rank,
                      MatmulSide& side) {
  const bool by_columns = transposed && shape.rank() > 1;
  side.row_stride = by_columns ? 1 : sizes.columns;
  side.column_stride = by_columns ? sizes.rows : 1;
  int64_t stride = sizes.rows * sizes.columns;
  for (int axis = batch_rank - 1; axis >= 0; --axis) {
    const int64_t size = BatchSizeAt(shape, axis, batch_rank);
    side.batch_strides[axis] = size == 1 ? 0 : stride;
    stride *= size;
  }
}

template <class T>
void MultiplyBatch(const MatmulArgs& op) {
  const MatmulLayout layout(op.x.shape, op.y.shape, op.attrs);
  for (int64_t i = 0, count = layout.batch.numel(); i < count; ++i) {
    MultiplyMatrices(layout, op.x.as<T>() + layout.Offset(layout.x, i),
                     op.y.as<T>() + layout.Offset(layout.y, i),
                     op.out.as<T>() + i * layout.m * layout.n);
  }
}

}  // namespace

absl::Status InferMatmul(const Operand& x, const Shape& y, const MatmulAttrs& attrs, Operand& out) {
  LODE_REQUIRE(x.rank() > 0 && y.rank() > 0, "X has shape ", x.shape, " and Y has shape ", y,
               ", but neither may be 0-d; use elementwise_mul for a scalar");
  const MatrixSizes left = LeftMatrix(x.shape, attrs);
  const MatrixSizes right = RightMatrix(y, attrs);
  LODE_REQUIRE(Compatible(left.columns, right.rows), "X of shape ", x.shape,
               attrs.trans_x ? ", transposed," : "", " has ", left.columns,
               " columns, but Y of shape ", y, attrs.trans_y ? ", transposed," : "", " has ",
               right.rows, " rows; they must be equal");
  const int batch_rank = BatchRank(x.shape, y);
  out.shape = {};
  for (int axis = 0; axis < batch_rank; ++axis) {
    const int64_t a = BatchSizeAt(x.shape, axis, batch_rank);
    const int64_t b = BatchSizeAt(y, axis, batch_rank);
    LODE_REQUIRE(a == 1 || b == 1 || Compatible(a, b), "X has shape ", x.shape, " and Y has shape ",
                 y, ", but their batch sizes ", a, " and ", b, " must be equal, or one of them 1");
    out.shape.Append(a == 1 || (!Known(a) && b != 1) ? b : a);
  }
  if (x.rank() > 1) out.shape.Append(left.rows);
  if (y.rank() > 1) out.shape.Append(right.columns);
  const bool keeps_rows = x.rank() >= y.rank() && x.rank() > (attrs.trans_x ? 2 : 1);
  if (keeps_rows) out.lod = x.lod;
  return absl::OkStatus();
}

MatmulLayout::MatmulLayout(const Shape& x_shape, const Shape& y_shape, const MatmulAttrs& attrs) {
  MatrixSizes left = LeftMatrix(x_shape, attrs);
  const MatrixSizes right = RightMatrix(y_shape, attrs);
  int batch_rank = BatchRank(x_shape, y_shape);
  if (y_shape.rank() <= 2 && !attrs.trans_x) {
    left.rows = x_shape.Product(0, x_shape.rank() - 1);
    batch_rank = 0;
  }
  m = left.rows;
  k = left.columns;
  n = right.columns;
  for (int axis = 0; axis < batch_rank; ++axis) {
    const int64_t size = BatchSizeAt(x_shape, axis, batch_rank);
    batch.Append(size == 1 ? BatchSizeAt(y_shape, axis, batch_rank) : size);
  }
  SetMatrixStrides(x_shape, left, attrs.trans_x, batch_rank, x);
  SetMatrixStrides(y_shape, right, attrs.trans_y, batch_rank, y);
}

absl::Status Infer(const MatmulArgs& op) { return InferMatmul(op.x, op.y.shape, op.attrs, op.out); }

absl::Status RunCpu(const MatmulArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  // Integers are taken as unsigned, so that overflow wraps.
  VisitNumber(op.x.dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      MultiplyBatch<std::make_unsigned_t<T>>(op);
    } else {
      MultiplyBatch<T>(op);
    }
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const MatmulArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  // Up to this many multiplications, plain loops end before the vector kernel has started.
  constexpr int64_t kTinyProduct = 32;
  const MatmulLayout layout(op.x.shape, op.y.shape, op.attrs);
  const int64_t cost = layout.m * layout.k * layout.n;
  const auto multiply = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const float* x = op.x.as<float>() + layout.Offset(layout.x, i);
      const float* y = op.y.as<float>() + layout.Offset(layout.y, i);
      float* out = op.out.as<float>() + i * layout.m * layout.n;
      if (cost <= kTinyProduct) {
        MultiplyMatrices(layout, x, y, out);
      } else {
        simd::GemmUnpacked({layout.m, layout.k, layout.n},
                           {x, layout.x.row_stride, layout.x.column_stride},
                           {y, layout.y.row_stride, layout.y.column_stride}, out, layout.n);
      }
    }
  };
  // With few products, the threads share each one.
  const int64_t count = layout.batch.numel();
  count == 1 || count < ThreadCount() ? multiply(0, count)
                                      : ParallelRanges(count, cost / 4 + 1, multiply);
  return absl::OkStatus();
}

namespace {

// Joins the axes from `first` on into one, unless they are known to be one already.
std::string JoinAxesFrom(Translation& translation, const std::string& variable, int64_t first) {
  const Operand* type = translation.TypeOf(variable);
  if (type != nullptr && type->rank() == first + 1) return variable;
  return translation.Emit("flatten_contiguous_range", {{"X", {variable}}},
                          {{"start_axis", first}, {"stop_axis", -1}});
}

// The entries [begin, end) of a vector, or such a range along each of a tensor's first axes.
std::string EmitSlice(Translation& translation, const std::string& variable,
                      const std::vector<int64_t>& begin, const std::vector<int64_t>& end) {
  std::vector<int64_t> axes;
  while (axes.size() < begin.size()) axes.push_back(std::ssize(axes));
  return translation.Emit("slice", {{"Input", {variable}}},
                          {{"axes", axes}, {"starts", begin}, {"ends", end}});
}

std::string EmitSizes(Translation& translation, const std::string& variable, int64_t first,
                      int64_t last) {
  return EmitSlice(translation, translation.Emit("shape", {{"Input", {variable}}}), {first},
                   {last});
}

// Reads the attribute that says how many axes of `variable` number its rows.
absl::StatusOr<int64_t> RowAxes(Translation& translation, const char* attr,
                                const std::string& variable) {
  const int64_t axes = translation.Integer(attr, 1);
  const Operand* type = translation.TypeOf(variable);
  const int rank = type != nullptr ? type->rank() : Shape::kMaxRank;
  LODE_REQUIRE(axes >= 1 && axes < rank, attr, " is ", axes,
               ", but must be at least 1 and less than the rank of '", variable, "', ", rank);
  return axes;
}

}  // namespace

absl::Status TranslateMatmul(Translation& translation) {
  LODE_REQUIRE(translation.Integer("head_number", 1) == 1,
               "Lode implements attribute 'head_number' only as 1");
  const auto alpha = static_cast<float>(translation.Real("alpha", 1));
  const std::string out = translation.Output("Out");
  const std::string product = translation.Emit(
      "matmul_v2", {{"X", {translation.Input("X")}}, {"Y", {translation.Input("Y")}}},
      {{"trans_x", translation.Integer("transpose_X", 0) != 0},
       {"trans_y", translation.Integer("transpose_Y", 0) != 0}},
      alpha == 1 ? out : "");
  if (alpha != 1) translation.Emit("scale", {{"X", {product}}}, {{"scale", alpha}}, out);
  return absl::OkStatus();
}

absl::Status TranslateBmm(Translation& translation) {
  SlotMap inputs;
  for (const char* slot : {"X", "Y"}) {
    inputs[slot] = {translation.Input(slot)};
    const Operand* type = translation.TypeOf(inputs[slot][0]);
    if (type != nullptr) LODE_RETURN_IF_ERROR(CheckRank(slot, *type, 3));
  }
  translation.Emit("matmul_v2", inputs, {}, translation.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateMul(Translation& translation) {
  const std::string x = translation.Input("X");
  const std::string y = translation.Input("Y");
  const std::string out = translation.Output("Out");
  LODE_ASSIGN_OR_RETURN(const int64_t x_axes, RowAxes(translation, "x_num_col_dims", x));
  LODE_ASSIGN_OR_RETURN(const int64_t y_axes, RowAxes(translation, "y_num_col_dims", y));
  std::string matrix = JoinAxesFrom(translation, y, y_axes);
  const bool columns_joined = matrix != y;
  if (y_axes > 1) {
    matrix = translation.Emit("flatten_contiguous_range", {{"X", {matrix}}},
                              {{"start_axis", 0}, {"stop_axis", y_axes - 1}});
  }
  const std::string product = translation.Emit(
      "matmul_v2", {{"X", {JoinAxesFrom(translation, x, x_axes)}}, {"Y", {matrix}}}, {},
      columns_joined ? "" : out);
  if (!columns_joined) return absl::OkStatus();
  const std::string shape =
      translation.Emit("concat",
                       {{"X",
                         {EmitSizes(translation, x, 0, x_axes),
                          EmitSizes(translation, y, y_axes, Shape::kMaxRank)}}},
                       {{"axis", 0}});
  translation.Emit("reshape2", {{"X", {product}}, {"Shape", {shape}}},
                   {{"shape", std::vector<int32_t>()}}, out);
  return absl::OkStatus();
}

absl::Status TranslateFc(Translation& translation) {
  const OpDesc& op = translation.op();
  const auto activation = op.attrs.find("activation_type");
  const bool relu = activation != op.attrs.end() && activation->second != Attribute("");
  LODE_REQUIRE(!relu || activation->second == Attribute("relu"), "attribute 'activation_type' is '",
               activation->second, "', but must be 'relu' or empty");
  const auto bias = op.inputs.find("Bias");
  const bool biased = bias != op.inputs.end() && !bias->second.empty();

  const std::string x = translation.Input("Input");
  const std::string out = translation.Output("Out");
  LODE_ASSIGN_OR_RETURN(const int64_t x_axes, RowAxes(translation, "in_num_col_dims", x));
  std::string weight = translation.Input("W");
  if (translation.Integer("padding_weights", 0) != 0) {
    constexpr int64_t kPadding = 4;  // Spare rows and columns that Paddle's fusion adds.
    weight = EmitSlice(translation, weight, {0, 0}, {-kPadding, -kPadding});
  }
  std::string result = translation.Emit(
      "matmul_v2", {{"X", {JoinAxesFrom(translation, x, x_axes)}}, {"Y", {weight}}}, {},
      biased || relu ? "" : out);
  if (biased) {
    result = translation.Emit("elementwise_add", {{"X", {result}}, {"Y", bias->second}}, {},
                              relu ? "" : out);
  }
  if (relu) translation.Emit("relu", {{"X", {result}}}, {}, out);
  return absl::OkStatus();
}

}  // namespace lode::kernels
