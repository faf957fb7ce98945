#include "mlir/IR/TypeUtilities.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;

namespace rabbet::graph {

/// Beyond any memory, and small enough that byte offsets cannot overflow.
static constexpr int64_t maxElements = int64_t{1} << 48;

/// NumPy's limit. Work per op grows with the square of the rank.
static constexpr int64_t maxRank = 64;

Shape getShape(Type tensorType) {
  auto type = cast<RankedTensorType>(tensorType);
  Shape shape;
  size_t next = 0;
  for (int64_t size : type.getShape()) {
    if (ShapedType::isDynamic(size))
      shape.push_back(cast<SizesAttr>(type.getEncoding()).getValue()[next++]);
    else
      shape.push_back(size);
  }
  return shape;
}

RankedTensorType getTensorType(ArrayRef<Size> shape, Type elementType) {
  SmallVector<int64_t> sizes;
  Shape symbolic;
  for (const Size &size : shape) {
    // A negative size stays an expression, for the verifier to refuse.
    int64_t constant = size.getConstant().value_or(-1);
    sizes.push_back(constant < 0 ? ShapedType::kDynamic : constant);
    if (constant < 0)
      symbolic.push_back(size);
  }
  Attribute encoding;
  if (!symbolic.empty())
    encoding = SizesAttr::get(elementType.getContext(), symbolic);
  return RankedTensorType::get(sizes, elementType, encoding);
}

LogicalResult verifyTensorType(Type type,
                               function_ref<InFlightDiagnostic()> emitError) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return emitError() << "expected a ranked tensor, not " << type;
  if (tensor.getRank() > maxRank)
    return emitError() << "a tensor has " << tensor.getRank()
                       << " axes, more than the limit of " << maxRank;
  auto sizes = dyn_cast_if_present<SizesAttr>(tensor.getEncoding());
  size_t given = sizes ? sizes.getValue().size() : 0;
  if (given != tensor.getNumDynamicDims() || (tensor.getEncoding() && !given))
    return emitError() << "needs one #graph.sizes expression for each '?' of "
                       << type;
  Size count = 1;
  Shape shape = getShape(type);
  for (auto [size, written] : llvm::zip(shape, tensor.getShape())) {
    if (size.isConstant() && ShapedType::isDynamic(written))
      return emitError() << "the size " << size.str() << " in "
                         << toString(shape) << " is not a valid one";
    if (size.isConstant())
      count = count * Size::max(size, 1);
  }
  if (!count.isAtMost(maxElements))
    return emitError() << "a tensor of shape " << toString(shape)
                       << " is too large";
  return success();
}

bool SizeConditions::defer(bool impossible, SizeCondition condition) {
  if (!impossible) {
    unproved.push_back(std::move(condition));
    return true;
  }
  auto [first, rest] = StringRef(condition.message).split("{}");
  auto [second, third] = rest.split("{}");
  op->emitError() << first << condition.lhs.str() << second
                  << (rest.contains("{}") ? condition.rhs.str() : "") << third;
  return false;
}

static bool alwaysDiffer(const Size &lhs, const Size &rhs) {
  return (lhs + 1).isAtMost(rhs) || (rhs + 1).isAtMost(lhs);
}

bool SizeConditions::equal(const Size &lhs, const Size &rhs,
                           const Twine &message) {
  return lhs == rhs ||
         defer(alwaysDiffer(lhs, rhs),
               {SizeCondition::Relation::Equal, lhs, rhs, message.str()});
}

bool SizeConditions::atMost(const Size &lhs, const Size &rhs,
                            const Twine &message) {
  return lhs.isAtMost(rhs) ||
         defer((rhs + 1).isAtMost(lhs),
               {SizeCondition::Relation::AtMost, lhs, rhs, message.str()});
}

bool SizeConditions::equalOrOne(const Size &lhs, const Size &rhs,
                                const Twine &message) {
  return lhs == rhs || lhs == 1 ||
         defer(alwaysDiffer(lhs, rhs) && alwaysDiffer(lhs, 1),
               {SizeCondition::Relation::EqualOrOne, lhs, rhs, message.str()});
}

RankedTensorType refuse(Operation *op, const Twine &message) {
  op->emitError(message);
  return {};
}

bool checkSameElementType(Operation *op, ValueRange values) {
  Type first = getElementTypeOrSelf(values.front());
  for (Value value : values) {
    if (getElementTypeOrSelf(value) != first) {
      op->emitError() << "the operands' types differ: " << first << " and "
                      << getElementTypeOrSelf(value);
      return false;
    }
  }
  return true;
}

bool checkAxes(Operation *op, ArrayRef<int64_t> axes, int64_t rank) {
  int64_t previous = -1;
  for (int64_t axis : axes) {
    if (axis < 0 || axis >= rank)
      return static_cast<bool>(refuse(
          op, "axis " + Twine(axis) + " is outside rank " + Twine(rank)));
    if (axis <= previous)
      return static_cast<bool>(refuse(op, "the axes must rise strictly"));
    previous = axis;
  }
  return true;
}

std::optional<Shape> broadcastShapes(ArrayRef<Shape> shapes) {
  Shape result;
  for (const Shape &shape : shapes) {
    if (result.empty())
      result = shape;
    if (!shape.empty() && shape.size() != result.size())
      return std::nullopt;
    for (auto [size, common] : llvm::zip(shape, result)) {
      if (common == 1)
        common = size;
      else if (size != 1 && size != common)
        return std::nullopt;
    }
  }
  return result;
}

RankedTensorType inferElementwiseType(Operation *op, ValueRange sameTyped) {
  if (!checkSameElementType(op, sameTyped))
    return {};
  SmallVector<Shape> shapes;
  SmallVector<std::string> texts;
  for (Value operand : op->getOperands())
    shapes.push_back(getShape(operand));
  if (std::optional<Shape> shape = broadcastShapes(shapes))
    return getTensorType(*shape, getElementTypeOrSelf(sameTyped.front()));
  for (const Shape &shape : shapes)
    texts.push_back(toString(shape));
  return refuse(op, "the shapes " + llvm::join(texts, " and ") +
                        " do not broadcast");
}

static RankedTensorType runShapeFunction(Operation *op) {
  auto emitError = [&] { return op->emitError(); };
  for (Type type : op->getOperandTypes())
    if (failed(verifyTensorType(type, emitError)))
      return {};
  Type given = op->getResult(0).getType();
  if (!isa<NoneType>(given) && failed(verifyTensorType(given, emitError)))
    return {};
  SizeConditions conditions(op);
  RankedTensorType type = cast<ShapeOpInterface>(op).inferType(conditions);
  if (type && type != given && failed(verifyTensorType(type, emitError)))
    return {};
  return type;
}

LogicalResult verifyByShapeFunction(Operation *op) {
  RankedTensorType type = runShapeFunction(op);
  if (!type)
    return failure();
  if (type != op->getResult(0).getType())
    return op->emitOpError("gives ")
           << type << ", not " << op->getResult(0).getType();
  return success();
}

LogicalResult refreshType(Operation *op) {
  RankedTensorType type = runShapeFunction(op);
  if (type)
    op->getResult(0).setType(type);
  return success(static_cast<bool>(type));
}

} // namespace rabbet::graph
