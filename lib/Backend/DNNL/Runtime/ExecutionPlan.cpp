#include "ExecutionPlan.h"

#include <chrono>
#include <map>

namespace rabbet::onednn {

void ExecutionPlan::placeTemporaries() {
  std::vector<const Action *> lastUse(buffers.size());
  for (const Action &action : actions)
    for (auto [argument, buffer] : action.buffers)
      lastUse[buffer] = &action;

  // First fit keeps reusing the start of the arena, which is in the cache.
  std::map<size_t, size_t> liveByOffset;
  std::vector<bool> placed(buffers.size());
  for (const Action &action : actions) {
    for (auto [argument, index] : action.buffers) {
      Buffer &buffer = buffers[index];
      if (buffer.kind != Buffer::Kind::Temporary || placed[index] ||
          buffer.bytes == 0)
        continue;
      placed[index] = true;
      for (auto [offset, other] : liveByOffset) {
        if (buffer.place + buffer.bytes <= offset)
          break;
        buffer.place = alignData(offset + buffers[other].bytes);
      }
      liveByOffset[buffer.place] = index;
      arenaBytes = std::max(arenaBytes, buffer.place + buffer.bytes);
    }
    std::erase_if(liveByOffset,
                  [&](auto live) { return lastUse[live.second] == &action; });
  }
}

static void *getAddress(const Buffer &buffer, const rabbet_call &call,
                        char *arena) {
  switch (buffer.kind) {
  case Buffer::Kind::Input:
    return call.inputs[buffer.place].data;
  case Buffer::Kind::Output:
    return call.outputs[buffer.place].data;
  case Buffer::Kind::Constant:
    return const_cast<void *>(buffer.constant);
  default:
    return arena + buffer.place;
  }
}

bool ExecutionPlan::run(rabbet_context &context, const rabbet_call &call,
                        char *arena, dnnl::stream &stream, Team &team) {
  using Clock = std::chrono::steady_clock;
  for (Action &action : actions) {
    if (context.has_stopped(&context))
      break;
    auto addressOf = [&](int argument) {
      return static_cast<float *>(
          getAddress(buffers[action.buffers.at(argument)], call, arena));
    };
    for (auto &[argument, memory] : action.arguments)
      memory.set_data_handle(addressOf(argument));

    Clock::time_point start;
    if (context.profiling)
      start = Clock::now();
    if (action.loop) {
      action.loop(addressOf(DNNL_ARG_SRC), addressOf(DNNL_ARG_DST));
    } else if (action.product) {
      action.product(addressOf(DNNL_ARG_SRC), addressOf(DNNL_ARG_WEIGHTS),
                     addressOf(DNNL_ARG_DST));
    } else {
      action.primitive.execute(stream, action.arguments);
      stream.wait();
    }
    if (context.profiling)
      context.report_time(
          &context, action.part,
          std::chrono::duration<double>(Clock::now() - start).count());

    // At once, since a later primitive may end some of the threads.
    if (action.mayLoseNaN && team.takeInvalidFlag())
      return false;
  }
  return true;
}

} // namespace rabbet::onednn
