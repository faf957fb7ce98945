// A texture is a buffer that is read through a GPU's image cache. Its texels
// are the buffer's elements in fours, row after row. The runtime picks the
// width, so any tensor of any size can be one, and whoever writes it need not
// know.

#include "Legalize.h"

#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Support/Weights.h"

using namespace mlir;

namespace rabbet::opencl {

static constexpr int64_t texelLanes = 4;

bool suitsTexture(Value buffer) {
  Type element = getElementTypeOrSelf(buffer);
  if (!(element.isF16() || element.isF32()) || !isOnlyRead(buffer))
    return false;
  bool readsTexels = false;
  for (Operation *user : buffer.getUsers()) {
    Access load = *Access::of(user);
    int64_t lanes = getLaneCount(load.type);
    if (lanes == 1)
      continue;
    if (lanes < texelLanes ||
        load.alignment < texelLanes * getElementBytes(element))
      return false;
    readsTexels = true;
  }
  return readsTexels;
}

namespace {
class TextureReader {
public:
  /// `b` is at the start of the kernel.
  TextureReader(Builder &b, Value image, Type element, bool hasHalves)
      : b(b), image(image), texelType(VectorType::get(texelLanes, element)),
        readsHalves(element.isF16() && hasHalves) {
    Value width = b.callBuiltin("get_image_width", b.getI32Type(), image);
    columnMask = b.emit<arith::SubIOp>(width, number(1), noOverflow);
    rowShift = b.callBuiltin("popcount", b.getI32Type(), columnMask);
  }

  Value read(const Access &load) {
    auto subscript = load.index.getDefiningOp<arith::IndexCastOp>();
    Value offset = b.resize(subscript.getIn(), b.getI32Type());
    Value first = b.emit<arith::ShRSIOp>(offset, number(2));
    int64_t count = getLaneCount(load.type);
    if (count == texelLanes)
      return readTexel(first);
    if (count == 1)
      return b.chooseLane(readTexel(first),
                          b.emit<arith::AndIOp>(offset, number(3)));
    tir::Values lanes;
    for (int64_t next : llvm::seq(count / texelLanes))
      lanes.append(b.getLanes(
          readTexel(b.emit<arith::AddIOp>(first, number(next), noOverflow))));
    return b.makeVector(lanes);
  }

private:
  static constexpr auto noOverflow = arith::IntegerOverflowFlags::nsw;

  Value number(int64_t value) { return b.number(b.getI32Type(), value); }

  Value readTexel(Value texel) {
    Value column = b.emit<arith::AndIOp>(texel, columnMask);
    Value row = b.emit<arith::ShRSIOp>(texel, rowShift);
    Value position = b.makeVector({column, row});
    if (readsHalves)
      return b.callBuiltin("read_imageh", texelType, {image, position});
    Value floats = b.callBuiltin("read_imagef", texelType.clone(b.getF32Type()),
                                 {image, position});
    if (floats.getType() == texelType)
      return floats;
    // They were halves, so there is nothing to round.
    auto halves = b.emit<arith::TruncFOp>(texelType, floats);
    halves.setFastmath(arith::FastMathFlags::contract);
    return halves;
  }

  Builder &b;
  Value image;
  VectorType texelType;
  bool readsHalves;
  Value columnMask;
  Value rowShift;
};
} // namespace

void readAsTexture(func::FuncOp kernel, Value buffer, bool hasHalves) {
  MLIRContext *context = kernel.getContext();
  Type element = getElementTypeOrSelf(buffer);
  // Two dimensions, no depth, layers or samples, any format, read-only.
  buffer.setType(LLVM::LLVMTargetExtType::get(
      context, "spirv.Image", {LLVM::LLVMVoidType::get(context)},
      {1, 0, 0, 0, 0, 0, 0}));
  updateSignature(kernel);

  SmallVector<Operation *> loads;
  kernel.walk([&](Operation *op) {
    if (llvm::is_contained(op->getOperands(), buffer))
      loads.push_back(op);
  });
  Builder b(kernel);
  b.moveTo(&kernel.front().front());
  TextureReader reader(b, buffer, element, hasHalves);
  for (Operation *load : loads) {
    b.moveTo(load);
    b.replace(load, reader.read(*Access::of(load)));
  }
}

} // namespace rabbet::opencl
