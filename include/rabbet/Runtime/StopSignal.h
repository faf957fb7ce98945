// Asks a run to end early.

#ifndef RABBET_RUNTIME_STOPSIGNAL_H
#define RABBET_RUNTIME_STOPSIGNAL_H

#include <atomic>
#include <chrono>
#include <functional>

namespace rabbet::runtime {

/// For a reason to stop that cannot announce itself, such as Python's signals.
struct InterruptCheck {
  /// Called on the thread that runs the model, between two pieces of work.
  std::function<bool()> shouldStop = {};

  /// The least time before the first call, and between two.
  std::chrono::milliseconds interval = {};
};

class StopSignal {
public:
  /// Any thread may call these two, and so may a signal handler.
  void raise() { raised.store(true, std::memory_order_relaxed); }
  bool isRaised() const { return raised.load(std::memory_order_relaxed); }

  /// For the start of a run.
  void reset();

  void setCheck(InterruptCheck newCheck) { check = std::move(newCheck); }

  /// As `isRaised`, after making the check if it is due.
  bool poll() {
    if (check.shouldStop && !isRaised())
      checkIfDue();
    return isRaised();
  }

private:
  void checkIfDue();

  std::atomic<bool> raised = false;
  InterruptCheck check;
  std::chrono::nanoseconds lastCheck = {};
};

} // namespace rabbet::runtime

#endif // RABBET_RUNTIME_STOPSIGNAL_H
