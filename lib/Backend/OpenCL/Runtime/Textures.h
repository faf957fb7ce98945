// The images through which one session's kernels read buffers. Where the driver
// can, an image is a view of its buffer's memory; elsewhere it is a copy.

#ifndef RABBET_LIB_BACKEND_OPENCL_RUNTIME_TEXTURES_H
#define RABBET_LIB_BACKEND_OPENCL_RUNTIME_TEXTURES_H

#include "../Program.h"
#include "Memory.h"

#include <array>
#include <map>

namespace rabbet::opencl {

/// The arguments of `clEnqueueCopyBufferToImage`.
struct TextureCopy {
  cl_mem buffer;
  cl_mem image;
  size_t offset;
  std::array<size_t, 3> origin, region;
};

/// What a launch needs in order to read its textures.
struct TextureBinding {
  /// For the kernel's texture arguments, in order.
  std::vector<cl_mem> images;
  /// To be queued before the kernel.
  std::vector<TextureCopy> copies;
};

class Textures {
public:
  Textures(Device &device, int64_t maxSide);
  Textures(const Textures &) = delete;
  Textures &operator=(const Textures &) = delete;
  ~Textures() { clear(); }

  /// `values` are the launch's arguments. Gives nothing if one of the textures
  /// is past the limits of images, or of memory.
  std::optional<TextureBinding> bind(const Kernel &kernel,
                                     std::span<const int64_t> values);

  /// Releases the images that the run has not used.
  void endRun();

  void clear();

private:
  struct Shape {
    size_t texelBytes, width, height;

    uint64_t getBytes() const { return texelBytes * width * height; }
    auto operator<=>(const Shape &) const = default;
  };

  struct Image {
    OwnedMemory memory;
    /// Zero for a view.
    uint64_t ownBytes = 0;
    bool holdsWeight = false;
    bool isUsed = false;
  };

  std::optional<Shape> chooseShape(uint64_t bytes, size_t texelBytes) const;
  Image *findImage(const Buffer &buffer, Shape shape, size_t position);
  OwnedMemory createImage(Shape shape, cl_mem viewed) const;

  Device &device;
  size_t maxWidth = 0;
  size_t maxHeight = 0;
  /// By the buffer of a view or a weight. Other copies last for one kernel, so
  /// they go by their position among its textures.
  std::map<std::tuple<cl_mem, size_t, Shape>, Image> images;
};

} // namespace rabbet::opencl

#endif // RABBET_LIB_BACKEND_OPENCL_RUNTIME_TEXTURES_H
