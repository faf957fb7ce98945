#include "rabbet/Base/Buffer.h"

#include "rabbet/Base/Abi.h"
#include "rabbet/Base/System.h"

#include <algorithm>

#include <sys/mman.h>

namespace rabbet::runtime {

Buffer Buffer::allocate(size_t bytes, Pages pages) {
  Buffer buffer;
  if (!fitsInMemory(bytes))
    return buffer;

  size_t hugeBytes = pages == Pages::Huge ? bytes - bytes % hugePageBytes : 0;
  void *memory = nullptr;
  if (posix_memalign(&memory, hugeBytes ? hugePageBytes : abi::alignment,
                     std::max<size_t>(bytes, 1)) != 0)
    return buffer;
  if (hugeBytes)
    madvise(memory, hugeBytes, MADV_HUGEPAGE);

  buffer.memory.reset(static_cast<char *>(memory));
  buffer.length = bytes;
  return buffer;
}

} // namespace rabbet::runtime
