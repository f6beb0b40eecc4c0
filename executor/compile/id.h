// Positions in a schedule's lists, typed so that one list's cannot be used in another.
#pragma once

#include <compare>
#include <utility>
#include <vector>

namespace lode::internal {

// A default-made one stands for none.
template <class T>
class Id {
 public:
  constexpr Id() = default;
  constexpr explicit Id(int index) : index_(index) {}

  constexpr int index() const { return index_; }
  constexpr explicit operator bool() const { return index_ >= 0; }
  friend constexpr auto operator<=>(Id, Id) = default;

 private:
  int index_ = -1;
};

// Holds a Value for each Id<T>.
template <class T, class Value = T>
class Table : private std::vector<Value> {
  using Base = std::vector<Value>;

 public:
  using Base::back, Base::begin, Base::data, Base::empty, Base::end, Base::size;
  using Base::Base;

  decltype(auto) operator[](Id<T> id) { return Base::operator[](id.index()); }
  decltype(auto) operator[](Id<T> id) const { return Base::operator[](id.index()); }

  Id<T> next_id() const { return Id<T>(static_cast<int>(size())); }
  Id<T> Add(Value value) {
    const Id<T> id = next_id();
    Base::push_back(std::move(value));
    return id;
  }
  std::vector<Id<T>> ids() const {
    std::vector<Id<T>> all;
    all.reserve(size());
    for (int i = 0; i < next_id().index(); ++i) all.emplace_back(i);
    return all;
  }
};

}  // namespace lode::internal
