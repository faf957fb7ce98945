// Failure without exceptions and without LLVM.

#ifndef RABBET_BASE_STATUS_H
#define RABBET_BASE_STATUS_H

#include <optional>
#include <string>
#include <utility>

namespace rabbet::runtime {

/// The values are those of `rabbet_status`.
enum class ErrorCode {
  Ok,
  InvalidArgument,
  File,
  InvalidArtifact,
  Unsupported,
  OutOfMemory,
  RunFailed,
  Cancelled,
};

/// A message reads well after "error: ".
struct [[nodiscard]] Status {
  ErrorCode code = ErrorCode::Ok;
  std::string message;

  bool ok() const { return code == ErrorCode::Ok; }
};

/// A value, or why there is none.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : value(std::move(value)) {}
  Result(Status failure) : failure(std::move(failure)) {}

  bool ok() const { return value.has_value(); }
  const Status &status() const { return failure; }
  T &operator*() { return *value; }
  T *operator->() { return &*value; }

private:
  std::optional<T> value;
  Status failure;
};

} // namespace rabbet::runtime

#endif // RABBET_BASE_STATUS_H
