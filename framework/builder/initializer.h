// Public API: how the startup program fills a parameter.
#pragma once

#include <functional>
#include <string>

#include "framework/program/attribute.h"
#include "framework/tensor/tensor.h"

namespace lode {

// An op that has no inputs. The builder adds the parameter's shape and dtype, and a seed.
struct Initializer {
  static Initializer Constant(double value);
  static Initializer Uniform(float low, float high);
  static Initializer Normal(float mean, float deviation);
  // Glorot's uniform range for a parameter of this shape.
  static Initializer Xavier(const Shape& shape);
  // Zero-mean values of variance `gain` / (in * fan-in + out * fan-out + constant), as in the
  // schemes of Glorot and He.
  struct Fans {
    double in;
    double out;
    double constant = 0;
  };
  static Initializer ByFans(Fans weights, double gain, bool normal);
  // Writes the values into the program, so it suits small host tensors.
  static Initializer Values(const Tensor& values);

  std::string op_type;
  AttrMap attrs;
  // If set, gives the real initializer once the shape is known.
  std::function<Initializer(const Shape&)> for_shape = nullptr;
};

}  // namespace lode
