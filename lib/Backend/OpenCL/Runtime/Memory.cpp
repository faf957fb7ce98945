#include "Memory.h"

#include <algorithm>
#include <utility>

namespace rabbet::opencl {

/// A texture that is a view of the buffer takes whole rows of 16-byte texels.
uint64_t Buffer::roundUp(uint64_t size) const {
  uint64_t step = std::max<uint64_t>(granule, 16 * device.viewPitch);
  return std::max<uint64_t>((size + step - 1) / step, 1) * step;
}

Buffer::Buffer(Device &device, std::span<const char> data)
    : device(device), bytes(data.size()), weight(true) {
  std::vector<char> padded;
  if (roundUp(bytes) != bytes) {
    padded.resize(roundUp(bytes));
    std::ranges::copy(data, padded.begin());
    data = padded;
  }
  allocate(data.size(), data.data());
}

void Buffer::reserve(uint64_t size, int64_t run) {
  if (uint64_t needed = roundUp(size); needed > capacity) {
    // A cache grows by a token a run: do not allocate for each of them.
    uint64_t roomy = allocatedInRun == run ? 0 : roundUp(capacity * 3 / 2);
    release();
    allocate(roomy > needed && device.hasRoomFor(roomy) ? roomy : needed,
             nullptr);
    allocatedInRun = run;
  }
  bytes = size;
}

/// Some drivers promise memory that they do not have, and crash when it is
/// used, so the limits are checked here.
void Buffer::allocate(uint64_t size, const char *data) {
  auto describe = [&] {
    return concat("allocate ", formatBytes(size), " for ",
                  weight ? "a weight" : "a tensor", " on ", device.describe());
  };
  if (!device.hasRoomFor(size))
    throw Error(RABBET_OUT_OF_MEMORY, "cannot ", describe(), ": ",
                size > device.maxBufferBytes
                    ? concat("its largest buffer is ",
                             formatBytes(device.maxBufferBytes))
                    : concat(formatBytes(device.allocatedBytes), " of its ",
                             formatBytes(device.memoryBytes), " are in use"),
                "; try smaller inputs or mixed precision, or --place some ops "
                "on the host");
  cl_int code = CL_SUCCESS;
  memory.reset(getApi().clCreateBuffer(
      device.getContext(),
      data ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE, size,
      const_cast<char *>(data), &code));
  if (code != CL_SUCCESS)
    check(code, describe());
  capacity = size;
  device.allocatedBytes += size;
}

/// The driver keeps the memory until the commands that are queued have run.
void Buffer::release() {
  memory.reset();
  device.allocatedBytes -= std::exchange(capacity, 0);
}

} // namespace rabbet::opencl
