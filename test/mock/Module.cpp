// Runs the regions of the mock targets, whose blobs are whole artifacts.

#include "rabbet-c/module.h"

#include <cstdint>
#include <vector>

static size_t getElementBytes(rabbet_dtype dtype) {
  switch (dtype) {
  case RABBET_BOOL:
  case RABBET_INT8:
  case RABBET_UINT8:
    return 1;
  case RABBET_BFLOAT16:
  case RABBET_FLOAT16:
  case RABBET_INT16:
  case RABBET_UINT16:
    return 2;
  case RABBET_FLOAT32:
  case RABBET_INT32:
  case RABBET_UINT32:
    return 4;
  default:
    return 8;
  }
}

static size_t countBytes(const rabbet_buffer &buffer) {
  size_t bytes = getElementBytes(static_cast<rabbet_dtype>(buffer.dtype));
  for (size_t axis = 0; axis < static_cast<size_t>(buffer.rank); ++axis)
    bytes *= buffer.sizes[axis];
  return bytes;
}

static rabbet_status runSession(rabbet_session *session,
                                const rabbet_call &call) {
  for (size_t i = 0; i < call.output_count; ++i)
    if (rabbet_status status = rabbet_session_set_output(
            session, i, call.outputs[i].data, countBytes(call.outputs[i])))
      return status;
  std::vector<rabbet_tensor> inputs;
  inputs.reserve(call.input_count);
  for (size_t i = 0; i < call.input_count; ++i) {
    const rabbet_buffer &input = call.inputs[i];
    inputs.push_back({nullptr, static_cast<rabbet_dtype>(input.dtype),
                      static_cast<size_t>(input.rank), input.sizes,
                      input.data});
  }
  return rabbet_session_run(session, inputs.data(), inputs.size());
}

static rabbet_status run(rabbet_context *context, const rabbet_call *call) {
  rabbet_model *model = nullptr;
  rabbet_session *session = nullptr;
  rabbet_session_options options{.threads = 1, .device = nullptr};
  rabbet_status status =
      rabbet_model_load_memory(call->blob.data, call->blob.bytes, &model);
  if (status == RABBET_OK)
    status = rabbet_session_create(model, &options, &session);
  if (status == RABBET_OK)
    status = runSession(session, *call);
  rabbet_session_free(session);
  rabbet_model_free(model);
  return status == RABBET_OK
             ? status
             : context->fail(context, status, rabbet_last_error());
}

const rabbet_module *rabbet_get_module() {
  static const rabbet_module module = [] {
    rabbet_module functions{};
    functions.version = RABBET_MODULE_VERSION;
    functions.run = run;
    return functions;
  }();
  return &module;
}
