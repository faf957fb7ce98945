// How a back end's compiler and its runtime module share a struct as bytes.

#ifndef RABBET_LIB_BACKEND_TRANSFER_H
#define RABBET_LIB_BACKEND_TRANSFER_H

#include <cstdint>
#include <tuple>
#include <type_traits>

namespace rabbet {

/// Passes each number in `value` to `copy(address, bytes)`, which may read it
/// or write it: one description of the format serves both directions. A struct
/// ties its members together in `fields()`.
template <typename T, typename Copy>
void transfer(T &value, Copy &&copy) {
  if constexpr (std::is_scalar_v<T>) {
    copy(&value, sizeof(value));
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto &...field) { (transfer(field, copy), ...); },
               value.fields());
  } else {
    uint64_t count = value.size();
    transfer(count, copy);
    value.resize(count);
    for (auto &element : value)
      transfer(element, copy);
  }
}

} // namespace rabbet

#endif // RABBET_LIB_BACKEND_TRANSFER_H
