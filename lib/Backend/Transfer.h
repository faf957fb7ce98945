// How a back end's compiler and its runtime module share a struct as bytes.

#ifndef RABBET_LIB_BACKEND_TRANSFER_H
#define RABBET_LIB_BACKEND_TRANSFER_H

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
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

/// The version of the format, and then `value`.
template <typename T>
std::string encodeBlob(int64_t version, T &value) {
  std::string blob;
  auto append = [&](const void *address, size_t bytes) {
    blob.append(static_cast<const char *>(address), bytes);
  };
  transfer(version, append);
  transfer(value, append);
  return blob;
}

enum class Decoding { Done, OtherVersion, CutShort };

/// Reads what `encodeBlob` wrote, and removes it from the front of `blob`.
template <typename T>
Decoding decodeBlob(std::string_view &blob, int64_t version, T &value) {
  bool isWhole = true;
  auto take = [&](void *address, size_t bytes) {
    isWhole = isWhole && bytes <= blob.size();
    if (!isWhole)
      return;
    std::memcpy(address, blob.data(), bytes);
    blob.remove_prefix(bytes);
  };
  int64_t found = version;
  transfer(found, take);
  if (found != version)
    return Decoding::OtherVersion;
  transfer(value, take);
  return isWhole ? Decoding::Done : Decoding::CutShort;
}

} // namespace rabbet

#endif // RABBET_LIB_BACKEND_TRANSFER_H
