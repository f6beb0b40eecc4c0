// Products of a vector and a row-major matrix, for the plain kernels of rare ops.
#pragma once

#include <cstdint>

namespace lode::kernels {

template <class T>
void AddMultiple(T factor, const T* x, int64_t size, T* sum) {
  for (int64_t i = 0; i < size; ++i) sum[i] += factor * x[i];
}

template <class T>
T DotOf(const T* x, const T* y, int64_t size) {
  T sum = 0;
  for (int64_t i = 0; i < size; ++i) sum += x[i] * y[i];
  return sum;
}

template <class T>
struct PlainMatrix {
  // Adds `x` times the matrix to `out`.
  void AddProduct(const T* x, T* out) const {
    for (int64_t row = 0; row < rows; ++row)
      AddMultiple(x[row], values + row * columns, columns, out);
  }

  // Adds what `d_out` gives to the gradients of `x` and of the matrix.
  void AddGradients(const T* x, const T* d_out, T* d_x, T* d_values) const {
    for (int64_t row = 0; row < rows; ++row) {
      d_x[row] += DotOf(values + row * columns, d_out, columns);
      AddMultiple(x[row], d_out, columns, d_values + row * columns);
    }
  }

  const T* values;
  int64_t rows;
  int64_t columns;
};

}  // namespace lode::kernels
