// A runtime module that counts its states. A blob's first byte is an order:
// 'L' fails to load, 'R' fails to run, and any other is written to each byte of
// the output, in parallel.

#include "rabbet-c/module.h"

#include <atomic>

extern "C" {
RABBET_API std::atomic<int> probeModels;
RABBET_API std::atomic<int> probeSessions;
}

namespace {

char getOrder(rabbet_blob blob) {
  return *static_cast<const char *>(blob.data);
}

rabbet_status loadModel(rabbet_context *context, const rabbet_blob *blobs,
                        size_t count, void **model) {
  if (getOrder(blobs[count - 1]) == 'L')
    return context->fail(context, RABBET_UNSUPPORTED, "no such device");
  ++probeModels;
  *model = &probeModels;
  return RABBET_OK;
}

rabbet_status createSession(rabbet_context *, void *model, void **session) {
  ++probeSessions;
  *session = &probeSessions;
  return model == &probeModels ? RABBET_OK : RABBET_INVALID_ARGUMENT;
}

void release(void *counter) { --*static_cast<std::atomic<int> *>(counter); }

void fillByte(const void *captures, int64_t task, void *) {
  const auto *call = static_cast<const rabbet_call *>(captures);
  static_cast<char *>(call->outputs->data)[task] = getOrder(call->blob);
}

rabbet_status run(rabbet_context *context, const rabbet_call *call) {
  if (getOrder(call->blob) == 'R')
    return context->fail(context, RABBET_OUT_OF_MEMORY, "the device is full");
  context->report_time(context, "fill", 0.5);
  context->rest_threads(context);
  return context->parallel_for(context, fillByte, call, call->outputs->sizes[0],
                               0);
}

} // namespace

const rabbet_module *rabbet_get_module() {
  static const rabbet_module module = {RABBET_MODULE_VERSION,
                                       loadModel,
                                       release,
                                       createSession,
                                       release,
                                       run,
                                       nullptr};
  return &module;
}
