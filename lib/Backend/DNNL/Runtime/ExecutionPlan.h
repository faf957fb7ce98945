// A region made ready for one set of sizes: primitives, and where their
// operands are.

#ifndef RABBET_LIB_BACKEND_DNNL_RUNTIME_EXECUTIONPLAN_H
#define RABBET_LIB_BACKEND_DNNL_RUNTIME_EXECUTIONPLAN_H

#include "ExactLoops.h"
#include "Team.h"

#include <dnnl.hpp>

namespace rabbet::onednn {

using Desc = dnnl::memory::desc;

struct Buffer {
  enum class Kind { Temporary, Input, Output, Constant };
  Kind kind = Kind::Temporary;
  size_t bytes = 0;
  /// An offset in the arena, or which input or output it is.
  size_t place = 0;
  const void *constant = nullptr;
};

struct Action {
  /// Its name in profiles.
  const char *part;

  dnnl::primitive primitive = {};
  std::unordered_map<int, dnnl::memory> arguments = {};
  /// The buffer of each argument.
  std::unordered_map<int, size_t> buffers = {};

  /// Either stands in for the primitive.
  Loop loop = {};
  std::function<void(const float *lhs, const float *rhs, float *result)>
      product = {};

  bool mayLoseNaN = false;
};

struct ExecutionPlan {
  std::vector<Buffer> buffers;
  std::vector<Action> actions;
  size_t arenaBytes = 0;

  /// Gives each temporary a place that nothing else has while it is needed.
  void placeTemporaries();

  /// Returns false, with the outputs unfinished, if a NaN may have been lost.
  bool run(rabbet_context &context, const rabbet_call &call, char *arena,
           dnnl::stream &stream, Team &team);
};

} // namespace rabbet::onednn

#endif // RABBET_LIB_BACKEND_DNNL_RUNTIME_EXECUTIONPLAN_H
