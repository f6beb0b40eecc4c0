// Eigen does the arithmetic. It is given only float64, which keeps its code small.
#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "ops/elementwise/kernels/broadcast.h"
#include "ops/elementwise/kernels/cast.h"
#include "ops/linalg/args.h"

namespace lode::kernels {
namespace {

using DenseMatrix = Eigen::MatrixXd;
using LuFactors = Eigen::PartialPivLU<DenseMatrix>;

// Row-major float64 matrices, end to end.
struct MatrixStack {
  using View = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

  View operator[](int64_t i) const { return {data + i * rows * columns, rows, columns}; }

  double* data;
  int64_t rows;
  int64_t columns;
};

MatrixStack ReadMatrices(const Operand& x, int64_t rows, int64_t columns, Scratch& scratch) {
  return {ConvertedTo(DType::kFloat64, x, scratch).as<double>(), rows, columns};
}

absl::Status CheckSquare(const char* slot, const Operand& x) {
  LODE_REQUIRE(x.rank() >= 2 && Compatible(x.shape[x.rank() - 2], x.shape.back()), "input ", slot,
               " has shape ", x.shape, ", but its last two axes must hold square matrices");
  return absl::OkStatus();
}

Shape StackShape(const Operand& x) { return x.shape.Slice(0, x.rank() - 2); }

absl::Status CheckRegular(const LuFactors& lu, int64_t index) {
  LODE_REQUIRE(!(lu.matrixLU().diagonal().array() == 0).any(), "matrix ", index,
               " is singular, but must have an inverse");
  return absl::OkStatus();
}

// Calls visit(index, matrix, results) for each matrix of `x`. The results are all of `out`.
absl::Status ForEachSquareMatrix(
    const Operand& x, Operand& out, Scratch& scratch,
    absl::FunctionRef<absl::Status(int64_t, const DenseMatrix&, double*)> visit) {
  if (out.numel() == 0) return absl::OkStatus();
  const MatrixStack stack = ReadMatrices(x, x.shape.back(), x.shape.back(), scratch);
  return ComputeAs(DType::kFloat64, out, scratch, [&](Operand& wide) {
    for (int64_t i = 0, count = StackShape(x).numel(); i < count; ++i)
      LODE_RETURN_IF_ERROR(visit(i, stack[i], wide.as<double>()));
    return absl::OkStatus();
  });
}

// One matrix of a solve or a triangular_solve, ready for right-hand sides.
class SystemSolver {
 public:
  // With `transposed`, it solves with the transpose of the op's own matrix.
  SystemSolver(const LinearSystemAttrs& attrs, const MatrixStack& stack, bool transposed)
      : attrs_(attrs), stack_(stack), transposed_(transposed != attrs.transpose) {}

  // Overwrites `sides` with the solutions for matrix `index`.
  absl::Status Solve(int64_t index, DenseMatrix& sides) {
    if (index != index_) LODE_RETURN_IF_ERROR(Load(index));
    if (attrs_.kind == LinearSystemKind::kSolve) {
      sides = DenseMatrix(lu_.solve(sides));
    } else if (attrs_.upper != transposed_) {
      matrix_.triangularView<Eigen::Upper>().solveInPlace(sides);
    } else {
      matrix_.triangularView<Eigen::Lower>().solveInPlace(sides);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Load(int64_t index) {
    index_ = index;
    matrix_ = stack_[index];
    if (transposed_) matrix_.transposeInPlace();
    if (attrs_.unitriangular) matrix_.diagonal().setOnes();
    if (attrs_.kind != LinearSystemKind::kSolve) return absl::OkStatus();
    return CheckRegular(lu_.compute(matrix_), index);
  }

  const LinearSystemAttrs& attrs_;
  MatrixStack stack_;
  bool transposed_;
  int64_t index_ = -1;
  DenseMatrix matrix_;
  LuFactors lu_;
};

// How the matrices of X and the right-hand sides of Y pair up.
struct SystemShapes {
  template <class Args>
  static absl::StatusOr<SystemShapes> Of(const Args& op) {
    LODE_RETURN_IF_ERROR(CheckSquare("X", op.x));
    const Shape& y = op.y.shape;
    const Shape vectors = op.x.shape.Slice(0, op.x.rank() - 1);
    const bool is_solve = op.attrs.kind == LinearSystemKind::kSolve;
    const bool of_vectors = is_solve && (y.rank() == 1 || Compatible(y, vectors));
    if (of_vectors && y.rank() > 1 && !(y.known() && vectors.known())) {
      return Error(absl::StatusCode::kFailedPrecondition, "whether Y of shape ", y,
                   " holds vectors depends on unknown sizes; give it a last axis of size 1");
    }
    const int side_axis = y.rank() - (of_vectors ? 1 : 2);
    LODE_REQUIRE(side_axis >= 0 && Compatible(y[side_axis], op.x.shape.back()), "Y has shape ", y,
                 ", but must have as many rows as the matrices in X of shape ", op.x.shape);
    SystemShapes shapes = {StackShape(op.x), y.Slice(0, side_axis), y[side_axis],
                           of_vectors ? 1 : y.back()};
    LODE_RETURN_IF_ERROR(InferBroadcast(shapes.x_stack, shapes.y_stack, -1, shapes.out));
    shapes.out.Append(y.dims().subspan(side_axis));
    return shapes;
  }

  Shape x_stack;
  Shape y_stack;
  int64_t rows;
  int64_t columns;
  Shape out = {};
};

// Zeroed float64 memory in which to add up the gradient of `input`.
MatrixStack ZeroMatrices(const Operand& input, int64_t rows, int64_t columns, Scratch& scratch) {
  auto* data = scratch.Take<double>(input.numel());
  std::fill_n(data, input.numel(), 0);
  return {data, rows, columns};
}

void WriteMatrices(const MatrixStack& stack, Operand* out) {
  if (out == nullptr) return;
  CastElements({.dtype = DType::kFloat64, .shape = out->shape, .data = stack.data}, out->dtype,
               out->data);
}

bool IsReadBy(const LinearSystemAttrs& attrs, int64_t row, int64_t column) {
  if (attrs.kind == LinearSystemKind::kSolve) return true;
  return row == column ? !attrs.unitriangular : attrs.upper == (row < column);
}

}  // namespace

absl::Status Infer(const InverseArgs& op) {
  op.output.shape = op.input.shape;
  return CheckSquare("Input", op.input);
}

absl::Status RunCpu(const InverseArgs& op) {
  return ForEachSquareMatrix(
      op.input, op.output, op.scratch, [](int64_t i, const DenseMatrix& x, double* out) {
        const LuFactors lu(x);
        LODE_RETURN_IF_ERROR(CheckRegular(lu, i));
        const DenseMatrix identity = DenseMatrix::Identity(x.rows(), x.rows());
        MatrixStack{out, x.rows(), x.rows()}[i] = DenseMatrix(lu.solve(identity));
        return absl::OkStatus();
      });
}

absl::Status Infer(const AnyDeterminantArgs& op) {
  LODE_RETURN_IF_ERROR(CheckSquare("Input", op.input));
  op.out.shape = op.attrs.kind == AnyDeterminantKind::kDeterminant ? Shape{} : Shape{2};
  op.out.shape.Append(StackShape(op.input).dims());
  return absl::OkStatus();
}

absl::Status RunCpu(const AnyDeterminantArgs& op) {
  return ForEachSquareMatrix(
      op.input, op.out, op.scratch, [&](int64_t i, const DenseMatrix& x, double* out) {
        // The product of the pivots is kept as a fraction and a power of 2, which cannot overflow.
        double fraction = 1;
        int exponent = 0;
        if (x.size() > 0) {
          const LuFactors lu(x);
          fraction = static_cast<double>(lu.permutationP().determinant());
          for (int64_t k = 0; k < x.rows(); ++k) {
            int more = 0;
            fraction = std::frexp(fraction * lu.matrixLU()(k, k), &more);
            exponent += std::isfinite(fraction) ? more : 0;
          }
        }
        if (op.attrs.kind == AnyDeterminantKind::kDeterminant) {
          out[i] = std::ldexp(fraction, exponent);
        } else {
          out[i] = std::isnan(fraction) ? fraction : (fraction > 0) - (fraction < 0);
          out[op.out.numel() / 2 + i] = std::log(std::abs(fraction)) + exponent * std::log(2.0);
        }
        return absl::OkStatus();
      });
}

absl::Status Infer(const CholeskyArgs& op) {
  op.out.shape = op.x.shape;
  return CheckSquare("X", op.x);
}

absl::Status RunCpu(const CholeskyArgs& op) {
  return ForEachSquareMatrix(op.x, op.out, op.scratch, [&](int64_t i, DenseMatrix x, double* out) {
    if (op.attrs.upper) x.transposeInPlace();
    const Eigen::LLT<DenseMatrix> factors(x);
    LODE_REQUIRE(factors.info() == Eigen::Success, "matrix ", i,
                 " is not positive definite, but must be");
    x = factors.matrixL();
    if (op.attrs.upper) x.transposeInPlace();
    MatrixStack{out, x.rows(), x.rows()}[i] = x;
    return absl::OkStatus();
  });
}

absl::Status Infer(const LinearSystemArgs& op) {
  LODE_ASSIGN_OR_RETURN(const SystemShapes shapes, SystemShapes::Of(op));
  op.out.shape = shapes.out;
  return absl::OkStatus();
}

absl::Status RunCpu(const LinearSystemArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const SystemShapes s, SystemShapes::Of(op));
  const Broadcast pairs(s.x_stack, s.y_stack);
  SystemSolver solver(op.attrs, ReadMatrices(op.x, s.rows, s.rows, op.scratch), false);
  const MatrixStack y = ReadMatrices(op.y, s.rows, s.columns, op.scratch);
  return ComputeAs(DType::kFloat64, op.out, op.scratch, [&](Operand& wide) {
    for (int64_t i = 0; i < pairs.count; ++i) {
      DenseMatrix sides = y[pairs.At(i).y];
      LODE_RETURN_IF_ERROR(solver.Solve(pairs.At(i).x, sides));
      MatrixStack{wide.as<double>(), s.rows, s.columns}[i] = sides;
    }
    return absl::OkStatus();
  });
}

// The gradient of Y solves the transposed system, and that of X is minus its product with Out'.
absl::Status RunCpu(const LinearSystemBackwardArgs& op) {
  LODE_ASSIGN_OR_RETURN(const SystemShapes s, SystemShapes::Of(op));
  const Broadcast pairs(s.x_stack, s.y_stack);
  SystemSolver solver(op.attrs, ReadMatrices(op.x, s.rows, s.rows, op.scratch), true);
  const MatrixStack out = ReadMatrices(op.out, s.rows, s.columns, op.scratch);
  const MatrixStack d_out = ReadMatrices(op.d_out, s.rows, s.columns, op.scratch);
  const MatrixStack d_x = ZeroMatrices(op.x, s.rows, s.rows, op.scratch);
  const MatrixStack d_y = ZeroMatrices(op.y, s.rows, s.columns, op.scratch);
  for (int64_t i = 0; op.d_out.numel() > 0 && i < pairs.count; ++i) {
    const Broadcast::Offsets at = pairs.At(i);
    DenseMatrix sides = d_out[i];
    LODE_RETURN_IF_ERROR(solver.Solve(at.x, sides));
    d_y[at.y] += sides;
    if (op.d_x == nullptr) continue;
    DenseMatrix product = sides * DenseMatrix(out[i].transpose());
    if (op.attrs.transpose) product.transposeInPlace();
    for (int64_t row = 0; row < s.rows; ++row) {
      for (int64_t column = 0; column < s.rows; ++column) {
        if (IsReadBy(op.attrs, row, column)) d_x[at.x](row, column) -= product(row, column);
      }
    }
  }
  WriteMatrices(d_x, op.d_x);
  WriteMatrices(d_y, op.d_y);
  return absl::OkStatus();
}

}  // namespace lode::kernels
