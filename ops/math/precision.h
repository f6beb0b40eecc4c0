// What the rewrites that choose bfloat16 products share.
#pragma once

#include "framework/graph/graph.h"

namespace lode::kernels {

// Makes a plan show that the op which computes `value` has such products.
void NoteBf16(const Value& value);

}  // namespace lode::kernels
