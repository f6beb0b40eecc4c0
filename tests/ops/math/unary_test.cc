#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Unary(const char* type, const std::vector<float>& x, SourceLocation where = {}) {
  return OpTest(type, where).Input("X", Vector(x));
}

TEST(Unary, Values) {
  Unary("relu", {-1, 0, 2}).Expect(Vector({0, 0, 2}));
  Unary("leaky_relu", {-2, 3}).Attr("alpha", 0.5f).Expect(Vector({-1, 3}));
  Unary("sigmoid", {-200, 0, 1, 200}).Expect(Vector({0, 0.5, 0.7310586, 1}));
  Unary("tanh", {-50, 0, 0.5}).Expect(Vector({-1, 0, 0.4621172}));
}

TEST(Unary, KeepsLoD) {
  OpTest("relu")
      .Input("X", Ragged({{0, 0, 2}}, {2, 1}, {-1, 1}))
      .Expect(Ragged({{0, 0, 2}}, {2, 1}, {0, 1}));
}

TEST(Unary, RefusesIntegers) {
  OpTest("tanh").Input("X", Vector<int64_t>({1})).ExpectError("must be float32 or float64");
}

}  // namespace
}  // namespace lode::test
