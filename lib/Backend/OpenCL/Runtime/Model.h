// What the sessions of a model share. Any thread may call it.

#ifndef RABBET_LIB_BACKEND_OPENCL_RUNTIME_MODEL_H
#define RABBET_LIB_BACKEND_OPENCL_RUNTIME_MODEL_H

#include "../Program.h"
#include "Memory.h"

#include <map>

namespace rabbet::opencl {

class Model {
public:
  /// It needs no OpenCL library yet.
  explicit Model(const rabbet_blob &blob);

  const Program &getProgram() const { return program; }

  /// Each is made once for each device, and lasts as long as the model.
  cl_program getBuilt(Device &device, const Code &code);
  Buffer &getWeight(Device &device, std::span<const char> data);

private:
  Program program;
  std::mutex mutex;
  std::map<std::pair<Device *, const Code *>, OwnedProgram> built;
  std::map<std::tuple<Device *, const char *, size_t>, Buffer> weights;
};

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_RUNTIME_MODEL_H
