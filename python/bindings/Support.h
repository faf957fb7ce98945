// What the two extension modules share.

#ifndef RABBET_PYTHON_BINDINGS_SUPPORT_H
#define RABBET_PYTHON_BINDINGS_SUPPORT_H

#include "rabbet/Base/Text.h"
#include "rabbet/Runtime/Inputs.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include <unistd.h>

namespace rabbet::python {

namespace nb = nanobind;

using DenseArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using ByteArray = nb::ndarray<nb::numpy, uint8_t>;

/// A name, the name of a type, and what `_arrays.dense` returns.
using NamedArray = std::tuple<std::string, std::string, DenseArray>;

/// Messages quote paths and names, which need not be valid UTF-8.
inline nb::object decode(std::string_view text) {
  return nb::steal(
      PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace"));
}

/// For an exception or a warning, which may end up on a terminal.
inline nb::object decodeMessage(std::string_view message) {
  return decode(runtime::escapeMessage(message));
}

/// Raises an exception of `rabbet._errors`.
[[noreturn]] inline void raise(const char *type, std::string_view message) {
  nb::object exception = nb::module_::import_("rabbet._errors").attr(type);
  PyErr_SetObject(exception.ptr(), decodeMessage(message).ptr());
  throw nb::python_error();
}

inline std::string toString(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

inline std::span<const char> getBytes(const DenseArray &array) {
  return {static_cast<const char *>(array.data()), array.nbytes()};
}

/// The result points into `named`.
inline runtime::NamedTensor view(const NamedArray &named) {
  const auto &[name, typeName, array] = named;
  std::optional<runtime::DType> dtype = runtime::parseDType(typeName);
  if (!dtype || runtime::getElementBytes(*dtype) != array.itemsize())
    raise("InputError",
          "input '" + name + "' has the unsupported type " + typeName);
  return {name, {*dtype, {array.shape_ptr(), array.ndim()}, array.data()}};
}

/// An array of the first `size` bytes of `storage`, which it comes to own.
template <typename Storage>
ByteArray adopt(Storage storage, size_t size) {
  auto *owned = new Storage(std::move(storage));
  nb::capsule owner(owned, [](void *pointer) noexcept {
    delete static_cast<Storage *>(pointer);
  });
  return ByteArray(owned->data(), {size}, owner);
}

/// How often long work looks for Ctrl-C. Each look may have to wait for the
/// GIL.
inline constexpr std::chrono::milliseconds signalInterval(100);

/// Python runs signal handlers on no other.
inline bool isMainThread() { return gettid() == getpid(); }

/// Other Python threads run while `function` does.
template <typename Function>
auto withoutGil(Function function) {
  nb::gil_scoped_release release;
  return function();
}

} // namespace rabbet::python

#endif // RABBET_PYTHON_BINDINGS_SUPPORT_H
