// What the translations of composite ops share, and those that have files of their own.
#pragma once

#include <string>

#include "framework/io/pir/translator.h"

namespace lode::pir {

// A list of the numbers as a tensor of `dtype` would hold them.
Attribute NumbersAs(DType dtype, const Attribute& numbers);
// Returns a 0-d variable that holds exactly the one `number`.
std::string EmitNumber(DType dtype, const Attribute& number, Translator& t);

// In slices.cc.
void StridedSlice(const Op& op, Translator& t);
void SetValue(const Op& op, Translator& t);

// In doubles.cc.
void Scale(const Op& op, Translator& t);
void Clip(const Op& op, Translator& t);
void Pow(const Op& op, Translator& t);
void LeakyRelu(const Op& op, Translator& t);
void Pad(const Op& op, Translator& t);
void Resize(const Op& op, Translator& t);

}  // namespace lode::pir
