// Output for people.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

#include "framework/tensor/tensor.h"

namespace lode::cli {

// An indented line for each sequence, or else for each row. Long ones lose their middle.
void PrintElements(const Tensor& tensor, std::ostream& out);

// Such as "1 op" and "3 ops".
std::string Counted(int64_t count, std::string_view noun);

}  // namespace lode::cli
