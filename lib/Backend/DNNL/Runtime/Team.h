#ifndef RABBET_LIB_BACKEND_DNNL_RUNTIME_TEAM_H
#define RABBET_LIB_BACKEND_DNNL_RUNTIME_TEAM_H

#include "rabbet-c/module.h"

namespace rabbet::onednn {

/// oneDNN's OpenMP threads, for the time of one region. They take turns with
/// the session's: those sleep while a team exists, and these end with it, since
/// OpenMP has no other way to stop them spinning. That also makes it safe to
/// fork between runs.
class Team {
public:
  explicit Team(rabbet_context &context);
  Team(const Team &) = delete;
  Team &operator=(const Team &) = delete;
  ~Team();

  int getSize() const { return size; }

  /// Whether any thread has raised the floating-point flag "invalid" since the
  /// last call. x86 raises it when a NaN enters a minimum, a maximum or an
  /// ordered comparison, which are the places where oneDNN loses NaNs.
  bool takeInvalidFlag();

  /// Whether that holds on this architecture.
  static constexpr bool noticesLostNaNs =
#if defined(__x86_64__)
      true;
#else
      false;
#endif

private:
  int size;
  int callersSize;
};

} // namespace rabbet::onednn

#endif // RABBET_LIB_BACKEND_DNNL_RUNTIME_TEAM_H
