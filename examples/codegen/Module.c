/* The run-time half of the example: it loads the engines that Codegen.cpp
 * built, and runs them on the session's threads. */

#define _GNU_SOURCE

#include "rabbet-c/module.h"
#include "Engine.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef struct {
  int file;
  void *library;
  const char *const *stepNames;
  CgenCountScratch *countScratch;
  CgenCountRows *countRows;
  CgenRunRow *runRow;
  const float *weights;
} Engine;

/** It never changes, so sessions share it without a lock. */
typedef struct {
  size_t engineCount;
  Engine engines[];
} Model;

typedef struct {
  float *scratch;
  int64_t scratchFloats;
} Session;

/** Gives null, or why it failed. */
static const char *loadEngine(rabbet_blob blob, Engine *engine) {
  const struct CgenHeader *header = blob.data;
  engine->file = -1;
  if (blob.bytes < sizeof(*header) || header->format != CGEN_FORMAT)
    return "another version of cgen compiled the model; compile it again";

  /* The file stays open, or the next engine could get this one's path. */
  engine->file = memfd_create("cgen", MFD_CLOEXEC);
  if (write(engine->file, header + 1, header->codeBytes) !=
      (ssize_t)header->codeBytes)
    return "cannot write an engine to a memory file";
  char path[32];
  snprintf(path, sizeof(path), "/proc/self/fd/%d", engine->file);
  engine->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!engine->library)
    return dlerror();

  engine->stepNames = dlsym(engine->library, "stepNames");
  engine->countScratch = dlsym(engine->library, "countScratch");
  engine->countRows = dlsym(engine->library, "countRows");
  engine->runRow = dlsym(engine->library, "runRow");
  engine->weights =
      (const float *)((const char *)blob.data + header->weightsOffset);
  return engine->runRow ? NULL : "an engine exports no functions";
}

static void unloadModel(void *state) {
  Model *model = state;
  for (size_t index = 0; index < model->engineCount; ++index) {
    if (model->engines[index].library)
      dlclose(model->engines[index].library);
    if (model->engines[index].file >= 0)
      close(model->engines[index].file);
  }
  free(model);
}

static rabbet_status failForMemory(rabbet_context *context) {
  return context->fail(context, RABBET_OUT_OF_MEMORY, "out of memory");
}

static rabbet_status loadModel(rabbet_context *context,
                               const rabbet_blob *blobs, size_t blobCount,
                               void **state) {
  Model *model = calloc(1, sizeof(Model) + blobCount * sizeof(Engine));
  if (!model)
    return failForMemory(context);
  for (size_t index = 0; index < blobCount; ++index) {
    ++model->engineCount;
    const char *failure = loadEngine(blobs[index], &model->engines[index]);
    if (failure) {
      context->fail(context, RABBET_UNSUPPORTED, failure);
      unloadModel(model);
      return RABBET_UNSUPPORTED;
    }
  }
  *state = model;
  return RABBET_OK;
}

static rabbet_status createSession(rabbet_context *context, void *model,
                                   void **state) {
  *state = calloc(1, sizeof(Session));
  return *state ? RABBET_OK : failForMemory(context);
}

static void destroySession(void *state) {
  free(((Session *)state)->scratch);
  free(state);
}

static int64_t countRows(const rabbet_buffer *buffer) {
  int64_t rows = 1;
  for (int64_t axis = 0; axis + 1 < buffer->rank; ++axis)
    rows *= buffer->sizes[axis];
  return rows;
}

typedef struct {
  const Engine *engine;
  int step;
  float *const *buffers;
  const int64_t *rows;
  float *scratch;
} Loop;

static void runRow(const void *captures, int64_t row, void *threadScratch) {
  const Loop *loop = captures;
  loop->engine->runRow(loop->step, row, loop->buffers, loop->rows,
                       loop->engine->weights, loop->scratch);
}

static double getSeconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static rabbet_status run(rabbet_context *context, const rabbet_call *call) {
  const Engine *engine = &((Model *)call->model)->engines[call->region];
  size_t count = call->input_count + call->output_count;
  float *buffers[count];
  int64_t rows[count];
  for (size_t index = 0; index < count; ++index) {
    const rabbet_buffer *buffer =
        index < call->input_count ? &call->inputs[index]
                                  : &call->outputs[index - call->input_count];
    buffers[index] = buffer->data;
    rows[index] = countRows(buffer);
  }

  Session *session = call->session;
  int64_t needed = engine->countScratch(rows);
  if (needed > session->scratchFloats) {
    free(session->scratch);
    session->scratch = calloc(needed, sizeof(float));
    session->scratchFloats = session->scratch ? needed : 0;
    if (!session->scratch)
      return failForMemory(context);
  }

  for (int step = 0; engine->stepNames[step]; ++step) {
    double start = context->profiling ? getSeconds() : 0;
    Loop loop = {engine, step, buffers, rows, session->scratch};
    rabbet_status status = context->parallel_for(
        context, runRow, &loop, engine->countRows(step, rows), 0);
    if (status != RABBET_OK)
      return status;
    if (context->profiling)
      context->report_time(context, engine->stepNames[step],
                           getSeconds() - start);
  }
  return RABBET_OK;
}

const rabbet_module *rabbet_get_module(void) {
  static const rabbet_module module = {.version = RABBET_MODULE_VERSION,
                                       .load_model = loadModel,
                                       .unload_model = unloadModel,
                                       .create_session = createSession,
                                       .destroy_session = destroySession,
                                       .run = run};
  return &module;
}
