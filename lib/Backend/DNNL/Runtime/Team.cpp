#include "Team.h"

#include <atomic>
#include <cfenv>

// Pragmas would tie the module to its compiler's OpenMP library. The GNU, LLVM
// and Intel libraries all export these.
extern "C" {
int omp_get_max_threads();
int omp_in_parallel();
int omp_pause_resource_all(int kind);
void omp_set_num_threads(int count);
void GOMP_parallel(void (*body)(void *), void *data, unsigned threads,
                   unsigned flags);
}

namespace rabbet::onednn {

Team::Team(rabbet_context &context)
    : size(omp_in_parallel() ? 1 : context.threads),
      callersSize(omp_get_max_threads()) {
  if (size > 1)
    context.rest_threads(&context);
  omp_set_num_threads(size);
  // New threads inherit the flags.
  std::feclearexcept(FE_INVALID);
}

Team::~Team() {
  constexpr int softPause = 1;
  if (size > 1)
    omp_pause_resource_all(softPause);
  omp_set_num_threads(callersSize);
}

bool Team::takeInvalidFlag() {
  std::atomic<bool> raised = false;
  auto take = [](void *raised) {
    if (std::fetestexcept(FE_INVALID)) {
      *static_cast<std::atomic<bool> *>(raised) = true;
      std::feclearexcept(FE_INVALID);
    }
  };
  if (size > 1)
    GOMP_parallel(take, &raised, size, 0);
  else
    take(&raised);
  return raised;
}

} // namespace rabbet::onednn
