// Each buffer is a whole allocation. Without sub-buffers there is no alignment
// to meet, and no overlap whose meaning depends on the driver.

#ifndef RABBET_LIB_BACKEND_OPENCL_RUNTIME_MEMORY_H
#define RABBET_LIB_BACKEND_OPENCL_RUNTIME_MEMORY_H

#include "Device.h"

namespace rabbet::opencl {

/// What generated code holds a handle to.
class Buffer {
public:
  /// Sizes are rounded up to this, so a kernel may read a whole last vector.
  /// An empty buffer takes as much, since OpenCL has none.
  static constexpr uint64_t granule = 64;

  /// A slot, which has no memory until `reserve`.
  explicit Buffer(Device &device) : device(device) {}
  /// A weight.
  Buffer(Device &device, std::span<const char> data);
  Buffer(const Buffer &) = delete;
  Buffer &operator=(const Buffer &) = delete;
  ~Buffer() { release(); }

  /// Makes it hold a new value of `size` bytes, in the run of that number.
  void reserve(uint64_t size, int64_t run);

  cl_mem getMemory() const { return memory.get(); }
  /// Those of its value; it may have room for more.
  uint64_t getBytes() const { return bytes; }
  uint64_t getCapacity() const { return capacity; }
  bool isWeight() const { return weight; }

private:
  uint64_t roundUp(uint64_t size) const;
  void allocate(uint64_t size, const char *data);
  void release();

  Device &device;
  OwnedMemory memory;
  uint64_t bytes = 0;
  uint64_t capacity = 0;
  bool weight = false;
  int64_t allocatedInRun = 0;
};

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_RUNTIME_MEMORY_H
