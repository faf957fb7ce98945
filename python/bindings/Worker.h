// Python handles signals only on its main thread, and only while that holds the
// GIL. So a compile runs on another thread while the main one waits.

#ifndef RABBET_PYTHON_BINDINGS_WORKER_H
#define RABBET_PYTHON_BINDINGS_WORKER_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/thread.h"

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>

namespace rabbet::python {

class Worker {
public:
  ~Worker() { join(); }

  /// Earlier work must have been waited for.
  void start(std::function<void()> work);

  /// Serves `relay` and runs Python's signal handlers, until the work has
  /// ended. If a handler raises first, that is thrown and the work goes on. It
  /// needs the GIL.
  void wait();

  /// Whether `wait` or `join` has yet to see the work end.
  bool isBusy() const { return thread.joinable(); }
  void join();

  /// Calls `callback` on the thread that waits, or at once if there is no work.
  void relay(llvm::function_ref<void()> callback);

private:
  /// Whether the work has ended. It returns after a short while either way.
  bool serve();

  llvm::thread thread;
  std::mutex mutex;
  std::condition_variable changed;
  bool isRunning = false;
  llvm::function_ref<void()> relayed;
  std::exception_ptr thrown;
};

} // namespace rabbet::python

#endif // RABBET_PYTHON_BINDINGS_WORKER_H
