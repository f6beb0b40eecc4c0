// How a program file says what an input is fed: in an attribute of the variable.
#pragma once

namespace lode::internal {

inline constexpr char kInputKindAttr[] = "lode_input";
inline constexpr char kKeysInput[] = "keys";
inline constexpr char kTextInput[] = "xxh64";  // The hash is named, so that no other is assumed.

}  // namespace lode::internal
