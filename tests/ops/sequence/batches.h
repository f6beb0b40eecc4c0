// Small batches that the tests of the sequence ops share.
#pragma once

#include "tests/support/op_test.h"

namespace lode::test {

// One value in each row.
template <class T = float>
Tensor Column(const LoD::Levels& offsets, const std::vector<std::type_identity_t<T>>& values) {
  return Ragged<T>(offsets, {std::ssize(values), 1}, values);
}

inline Tensor Ids(const LoD::Levels& offsets, const std::vector<int64_t>& ids) {
  return Column<int64_t>(offsets, ids);
}

inline Tensor Counts(const std::vector<int64_t>& counts) { return Vector<int64_t>(counts); }

// The same number of sequences, of other lengths.
inline Lengths Reversed(const Lengths& lengths) { return {lengths.rbegin(), lengths.rend()}; }

}  // namespace lode::test
