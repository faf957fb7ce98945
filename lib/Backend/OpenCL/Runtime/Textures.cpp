#include "Textures.h"

#include <algorithm>
#include <bit>

namespace rabbet::opencl {

static constexpr size_t floatTexelBytes = 16, halfTexelBytes = 8;
/// Narrower rows would waste most of a driver's tiles.
static constexpr size_t usualMinWidth = 64;

Textures::Textures(Device &device, int64_t maxSide) : device(device) {
  if (!device.hasImages)
    return;
  auto limit = [&](cl_device_info side) {
    return std::min<size_t>(device.get<size_t>(side), maxSide);
  };
  maxWidth = std::bit_floor(limit(CL_DEVICE_IMAGE2D_MAX_WIDTH));
  maxHeight = limit(CL_DEVICE_IMAGE2D_MAX_HEIGHT);
}

/// The narrowest, since a view's last row must lie within its buffer.
std::optional<Textures::Shape> Textures::chooseShape(uint64_t bytes,
                                                     size_t texelBytes) const {
  uint64_t texels =
      std::max<uint64_t>((bytes + texelBytes - 1) / texelBytes, 1);
  size_t minWidth = device.viewPitch ? device.viewPitch : usualMinWidth;
  for (size_t width = std::min(std::bit_ceil(minWidth), maxWidth);
       width > 0 && width <= maxWidth; width *= 2)
    if (size_t height = (texels + width - 1) / width; height <= maxHeight)
      return Shape{texelBytes, width, height};
  return std::nullopt;
}

/// Null if the driver refuses.
OwnedMemory Textures::createImage(Shape shape, cl_mem viewed) const {
  cl_image_format format = {CL_RGBA, CL_FLOAT};
  if (shape.texelBytes == halfTexelBytes)
    format.image_channel_data_type = CL_HALF_FLOAT;
  cl_image_desc description = {};
  description.image_type = CL_MEM_OBJECT_IMAGE2D;
  description.image_width = shape.width;
  description.image_height = shape.height;
  description.image_row_pitch = viewed ? shape.width * shape.texelBytes : 0;
  description.buffer = viewed;
  return OwnedMemory(getApi().clCreateImage(device.getContext(),
                                            CL_MEM_READ_ONLY, &format,
                                            &description, nullptr, nullptr));
}

Textures::Image *Textures::findImage(const Buffer &buffer, Shape shape,
                                     size_t position) {
  bool isView = device.viewPitch && shape.width % device.viewPitch == 0 &&
                shape.getBytes() <= buffer.getCapacity();
  // A view keeps its buffer alive, so no other buffer gets that handle.
  Image &image = isView || buffer.isWeight()
                     ? images[{buffer.getMemory(), 0, shape}]
                     : images[{nullptr, position, shape}];
  if (!image.memory && (isView || device.hasRoomFor(shape.getBytes()))) {
    image.memory = createImage(shape, isView ? buffer.getMemory() : nullptr);
    image.ownBytes = image.memory && !isView ? shape.getBytes() : 0;
    device.allocatedBytes += image.ownBytes;
  }
  image.isUsed = true;
  return image.memory ? &image : nullptr;
}

std::optional<TextureBinding> Textures::bind(const Kernel &kernel,
                                             std::span<const int64_t> values) {
  std::vector<std::tuple<const Buffer *, Shape, Image *>> found;
  // The `Failure`, which takes no value, comes after all textures.
  for (size_t at = 0; at < std::min(kernel.arguments.size(), values.size());
       ++at) {
    Argument argument = kernel.arguments[at];
    if (!argument.isTexture())
      continue;
    const auto *buffer = std::bit_cast<const Buffer *>(values[at]);
    bool isHalf = argument.kind == Argument::Kind::HalfTexture;
    std::optional<Shape> shape = chooseShape(
        buffer->getBytes(), isHalf ? halfTexelBytes : floatTexelBytes);
    Image *image = shape ? findImage(*buffer, *shape, found.size()) : nullptr;
    if (!image)
      return std::nullopt;
    found.emplace_back(buffer, *shape, image);
  }

  TextureBinding binding;
  for (auto [buffer, shape, image] : found) {
    binding.images.push_back(image->memory.get());
    if (image->ownBytes == 0 || image->holdsWeight)
      continue;
    image->holdsWeight = buffer->isWeight();
    size_t texels =
        (buffer->getBytes() + shape.texelBytes - 1) / shape.texelBytes;
    auto copy = [&](size_t firstRow, size_t width, size_t rows) {
      if (width > 0 && rows > 0)
        binding.copies.push_back({buffer->getMemory(),
                                  image->memory.get(),
                                  firstRow * shape.width * shape.texelBytes,
                                  {0, firstRow, 0},
                                  {width, rows, 1}});
    };
    copy(0, shape.width, texels / shape.width);
    copy(texels / shape.width, texels % shape.width, 1);
  }
  return binding;
}

void Textures::endRun() {
  std::erase_if(images, [&](const auto &entry) {
    const Image &image = entry.second;
    device.allocatedBytes -= image.isUsed ? 0 : image.ownBytes;
    return !image.isUsed;
  });
  for (auto &[key, image] : images)
    image.isUsed = false;
}

void Textures::clear() {
  for (const auto &[key, image] : images)
    device.allocatedBytes -= image.ownBytes;
  images.clear();
}

} // namespace rabbet::opencl
