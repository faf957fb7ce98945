// Aligned memory whose allocation may fail.

#ifndef RABBET_BASE_BUFFER_H
#define RABBET_BASE_BUFFER_H

#include <cstdlib>
#include <memory>
#include <span>

namespace rabbet::runtime {

/// Uninitialised bytes, aligned to `abi::alignment`.
class Buffer {
public:
  /// Huge pages save TLB misses in memory that is kept and used many times.
  enum class Pages { Normal, Huge };

  /// The result is false if there is not that much memory. Zero bytes have an
  /// address too.
  static Buffer allocate(size_t bytes, Pages pages = Pages::Normal);

  explicit operator bool() const { return memory != nullptr; }
  char *data() const { return memory.get(); }
  size_t size() const { return memory ? length : 0; }
  std::span<char> bytes() const { return {data(), size()}; }

private:
  struct Free {
    void operator()(char *pointer) const { std::free(pointer); }
  };

  std::unique_ptr<char, Free> memory;
  size_t length = 0;
};

} // namespace rabbet::runtime

#endif // RABBET_BASE_BUFFER_H
