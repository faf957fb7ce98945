// An open file.

#ifndef RABBET_BASE_DESCRIPTOR_H
#define RABBET_BASE_DESCRIPTOR_H

#include <cerrno>
#include <span>
#include <string>
#include <utility>

#include <unistd.h>

namespace rabbet::runtime {

/// Owns a file descriptor; false if that is negative.
class Descriptor {
public:
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() { reset(-1); }

  explicit operator bool() const { return number >= 0; }
  int get() const { return number; }
  int release() { return std::exchange(number, -1); }

  void reset(int other) {
    if (*this)
      close(number);
    number = other;
  }

  /// A name for the file, even if it has none of its own.
  std::string getPath() const {
    return "/proc/self/fd/" + std::to_string(number);
  }

  /// Returns an `errno` value, or zero.
  int write(std::span<const char> bytes) const {
    while (!bytes.empty()) {
      ssize_t count = ::write(number, bytes.data(), bytes.size());
      if (count >= 0)
        bytes = bytes.subspan(count);
      else if (errno != EINTR)
        return errno;
    }
    return 0;
  }

private:
  int number;
};

} // namespace rabbet::runtime

#endif // RABBET_BASE_DESCRIPTOR_H
