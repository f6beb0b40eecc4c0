#include <cmath>

#include "executor/plan.h"
#include "ops/ops.h"
#include "tests/support/gradient_check.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

const Tensor& Regular() {
  static const Tensor kMatrices = Dense({2, 2, 2}, {0, 2, 1, 1, 4, 1, 2, 3});
  return kMatrices;
}

TEST(Inverse, PivotsAndRefusesSingularMatrices) {
  OpTest("inverse")
      .Input("Input", Regular())
      .Expect(Dense({2, 2, 2}, {-0.5, 1, 0.5, 0, 0.3, -0.1, -0.2, 0.4}));
  OpTest("inverse").Input("Input", Iota({0, 2, 2})).Expect(Iota({0, 2, 2}));
  OpTest("inverse").Input("Input", Dense({2, 2}, {1, 2, 2, 4})).ExpectError("matrix 0 is singular");
  OpTest("inverse").Input("Input", Iota({2, 3})).ExpectError("square matrices");
}

TEST(Determinant, HasASignAndALogarithm) {
  OpTest("determinant").Input("Input", Regular()).Expect(Vector({-2, 10}));
  OpTest("determinant").Input("Input", Iota({0, 0})).Expect(Dense({}, {1}));
  OpTest("slogdeterminant")
      .Input("Input", Regular())
      .Expect(Dense({2, 2}, {-1, 1, 0.6931472, 2.3025851}));
  OpTest("slogdeterminant")
      .Input("Input", Dense<double>({2, 2}, {1e200, 0, 0, 1e200}))
      .WithNoDerivative()
      .Expect(Vector<double>({1, 400 * std::log(10.0)}));
}

// Its gradient is symmetric, so it matches differences only where the input stays so.
TEST(Cholesky, FactorsSymmetricMatrices) {
  const Tensor half = Dense({2, 2}, {2, 3, -1, 5});
  for (const bool upper : {false, true}) {
    ProgramBuilder builder;
    const Var x = builder.Input("x", {2, 2});
    const Var factor =
        ops::Cholesky(ops::ElementwiseAdd(x, ops::Transpose(x, {1, 0})), {.upper = upper});
    const Program program = Must(builder.Build({factor}));
    Scope scope;
    EXPECT_TRUE(Near(Must(RunOnce(program, scope, {{"x", half}}))[0],
                     upper ? Dense({2, 2}, {2, 1, 0, 3}) : Dense({2, 2}, {2, 0, 1, 3})));
    ExpectGradients({program, {{"x", half}}});
  }
  OpTest("cholesky").Input("X", Dense({2, 2}, {1, 2, 2, 1})).ExpectError("not positive definite");
}

TEST(Solve, TakesVectorsAndBroadcastsMatrices) {
  const auto solve = OpTest("solve").Input("X", Regular());
  OpTest(solve).Input("Y", Vector({10, 10})).Expect(Dense({2, 2}, {5, 5, 2, 2}));
  OpTest(solve).Input("Y", Dense({1, 2, 1}, {10, 10})).Expect(Dense({2, 2, 1}, {5, 5, 2, 2}));
  OpTest(solve).Input("Y", Iota({3})).ExpectError("as many rows");
  OpTest("solve").Input("X", Dense({1, 1}, {0})).Input("Y", Vector({1})).ExpectError("singular");
}

TEST(TriangularSolve, ReadsOneTriangle) {
  const auto solve = OpTest("triangular_solve")
                         .Input("X", Dense({2, 2}, {2, 1, 3, 4}))
                         .Input("Y", Dense({1, 2, 1}, {4, 8}));
  OpTest(solve).Expect(Dense({1, 2, 1}, {1, 2}));
  OpTest(solve).Attr("upper", false).Expect(Dense({1, 2, 1}, {2, 0.5}));
  OpTest(solve).Attr("transpose", true).Expect(Dense({1, 2, 1}, {2, 1.5}));
  OpTest(solve).Attr("unitriangular", true).Expect(Dense({1, 2, 1}, {-4, 8}));
}

TEST(MatrixPower, TakesAnyInteger) {
  for (const int n : {0, 1, 6, -5}) {
    OpTest("matrix_power")
        .Input("X", Dense({2, 2}, {1, 1, 0, 1}))
        .Attr("n", n)
        .Expect(Dense({2, 2}, {1, static_cast<float>(n), 0, 1}));
  }
}

TEST(MultiDot, TakesVectorsAtItsEnds) {
  OpTest("multi_dot")
      .Input("X", Iota({2, 2}))
      .Input("X", Iota({2, 2}))
      .Input("X", Vector({1, 1}))
      .Expect(Vector({5, 17}));
  OpTest("multi_dot")
      .Input("X", Vector({1, 2}))
      .Input("X", Iota({2, 2}))
      .Input("X", Vector({1, 1}))
      .Expect(Dense({}, {11}));
  OpTest("multi_dot")
      .Input("X", Iota({2, 2}))
      .Input("X", Iota({2}))
      .Input("X", Iota({2}))
      .ExpectError("must be a matrix");
}

TEST(Kron, AlignsTheLastAxes) {
  OpTest("kron")
      .Input("X", Vector({1, 10}))
      .Input("Y", Iota({2, 2}))
      .Expect(Dense({2, 4}, {0, 1, 0, 10, 2, 3, 20, 30}));
  OpTest("kron")
      .Input("X", Iota({2, 2}))
      .Input("Y", Vector({1, 10}))
      .Expect(Dense({2, 4}, {0, 0, 1, 10, 2, 20, 3, 30}));
}

TEST(Cross, FindsItsAxis) {
  const auto cross =
      OpTest("cross").Input("X", Dense({1, 3}, {1, 2, 3})).Input("Y", Dense({1, 3}, {4, 5, 6}));
  OpTest(cross).Expect(Dense({1, 3}, {-3, 6, -3}));
  OpTest(cross).Attr("dim", 0).ExpectError("must have size 3");
}

TEST(BilinearTensorProduct, HasAMatrixForEachOutput) {
  OpTest("bilinear_tensor_product")
      .Input("X", Dense({1, 2}, {1, 2}))
      .Input("Y", Dense({1, 1}, {3}))
      .Weight("Weight", Iota({2, 2, 1}))
      .Input("Bias", Dense({1, 2}, {100, 200}))
      .Expect(Dense({1, 2}, {106, 224}));
}

TEST(SpectralNorm, DividesByTheLargestSingularValue) {
  OpTest("spectral_norm")
      .Input("Weight", Dense({2, 3}, {0, 4, 0, 1, 0, 0}))
      .Input("U", Vector({1, 1, 1}))
      .Input("V", Vector({1, 1}))
      .Attr("dim", 1)
      .Attr("power_iters", 6)
      .Expect(Dense({2, 3}, {0, 1, 0, 0.25, 0, 0}));
}

TEST(MatmulOfHeads, CutsYAlongItsRowsOrColumns) {
  const auto heads =
      OpTest("matmul").Input("X", Dense({1, 4}, {1, 2, 3, 4})).Attr("head_number", 2);
  OpTest(heads).Input("Y", Iota({4, 1})).Attr("alpha", 2.0f).Expect(Dense({1, 2}, {4, 36}));
  OpTest(heads).Input("Y", Iota({2, 2})).Attr("transpose_Y", true).Expect(Dense({1, 2}, {2, 18}));
}

}  // namespace
}  // namespace lode::test
