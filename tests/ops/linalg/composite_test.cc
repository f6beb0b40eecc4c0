#include <cmath>
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Einsum(const char* equation, const std::vector<Tensor>& operands) {
  OpTest op("einsum");
  for (const Tensor& operand : operands) op.Input("Operands", operand);
  return op.Attr("equation", equation);
}

TEST(Einsum, RearrangesAndSumsOneOperand) {
  Einsum("ji", {Iota({2, 3})}).Expect(Dense({3, 2}, {0, 3, 1, 4, 2, 5}));
  Einsum("...j -> ...", {Iota({2, 3})}).Expect(Vector({3, 12}));
  Einsum("ij->ij", {Iota({2, 3})}).Expect(Iota({2, 3}));
}

TEST(Einsum, TakesDiagonals) {
  Einsum("ii", {Iota({2, 2})}).Expect(Dense({}, {3}));
  Einsum("iii->i", {Iota({2, 2, 2})}).Expect(Vector({0, 7}));
  Einsum("iji,j->i", {Iota({2, 2, 2}), Vector({1, 10})}).Expect(Vector({20, 75}));
}

TEST(Einsum, MultipliesOperands) {
  const Tensor square = Iota({2, 2});
  Einsum("ij,jk", {square, square}).Expect(Dense({2, 2}, {2, 3, 6, 11}));
  Einsum("ij,ij->", {square, square}).Expect(Dense({}, {14}));
  Einsum("bi,bi->b", {square, square}).Expect(Vector({1, 13}));
  Einsum("ij,k->kji", {square, Vector({1, 10})})
      .Expect(Dense({2, 2, 2}, {0, 2, 1, 3, 0, 20, 10, 30}));
  Einsum("...i,...i->...", {Iota({2, 1, 2}), square}).Expect(Dense({2, 2}, {1, 3, 3, 13}));
  Einsum("i,ij,j->", {Vector({1, 2}), square, Vector({3, 4})}).Expect(Dense({}, {40}));
}

TEST(Einsum, RefusesBadEquations) {
  Einsum("ii", {Iota({2, 3})}).ExpectError("the same size");
  Einsum("i->ii", {Iota({2})}).ExpectError("repeats a label");
  Einsum("i", {Iota({2, 2})}).ExpectError("of rank 2");
  Einsum("i,j", {Iota({2})}).ExpectError("one term for each");
  Einsum("i->j", {Iota({2})}).ExpectError("no operand has");
  Einsum("i?", {Iota({2, 2})}).ExpectError("only letters");
  Einsum("ij...", {Iota({2})}).ExpectError("more labels");
}

TEST(Composites, AreTheirFormulas) {
  const Tensor square = Iota({2, 2});
  OpTest("dot").Input("X", square).Input("Y", square).Expect(Vector({1, 13}));
  OpTest("mv").Input("X", square).Input("Vec", Vector({1, 2})).Expect(Vector({2, 8}));
  OpTest("addmm")
      .Input("Input", Vector({1, 2}))
      .Input("X", square)
      .Input("Y", square)
      .Attr("Alpha", 2.0f)
      .Attr("Beta", 10.0f)
      .Expect(Dense({2, 2}, {14, 26, 22, 42}));
  OpTest("lerp")
      .Input("X", Vector({0, 4}))
      .Input("Y", Vector({8, 8}))
      .Input("Weight", Vector({0.25}))
      .Expect(Vector({2, 5}));
  OpTest("frobenius_norm")
      .Input("X", Dense({1, 1, 2}, {3, 4}))
      .Ints("dim", {1, 2})
      .Expect(Vector({5}));
}

TEST(Addmm, LeavesOutAnInputWhoseFactorIsZero) {
  OpTest("addmm")
      .Input("Input", Dense({1, 1}, {NAN}))
      .Input("X", Dense({1, 1}, {2}))
      .Input("Y", Dense({1, 1}, {3}))
      .Attr("Beta", 0.0F)
      .Expect(Dense({1, 1}, {6}));
}

TEST(Baddbmm, TakesARowForEachProduct) {
  OpTest("baddbmm")
      .Input("Input", Dense({2, 1}, {10, 20}))
      .Input("X", Dense({2, 2, 1}, {1, 2, 3, 4}))
      .Input("Y", Dense({2, 1, 1}, {1, 2}))
      .Expect(Dense({2, 2, 1}, {11, 12, 26, 28}));
}

TEST(Einsum, RefusesTooManyOperands) {
  Einsum(std::string(64, ',').c_str(), std::vector(65, Iota({}))).ExpectError("at most 64");
}

}  // namespace
}  // namespace lode::test
