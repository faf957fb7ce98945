#include "rabbet/Dialect/Graph/IR/Graph.h"

using namespace mlir;
using namespace rabbet::graph;

RankedTensorType MatmulOp::inferType(SizeConditions &conditions) {
  if (!checkSameElementType(*this, getOperands()))
    return {};
  Shape lhs = getShape(getLhs());
  Shape rhs = getShape(getRhs());
  std::optional<Shape> shape;
  if (lhs.size() >= 2 && (rhs.size() == 2 || rhs.size() == lhs.size()))
    shape = broadcastShapes(
        {Shape(ArrayRef(lhs).drop_back(2)), Shape(ArrayRef(rhs).drop_back(2))});
  if (!shape)
    return refuse(*this, "cannot multiply matrices of shapes " + toString(lhs) +
                             " and " + toString(rhs));
  if (!conditions.equal(lhs.back(), rhs.end()[-2],
                        "the left matrix has {} columns, but the right one has "
                        "{} rows"))
    return {};
  shape->append({lhs.end()[-2], rhs.back()});
  return getTensorType(*shape, getLhs().getType().getElementType());
}

RankedTensorType AttentionOp::inferType(SizeConditions &conditions) {
  if (!checkSameElementType(*this, getOperands().take_front(3)))
    return {};
  Shape query = getShape(getQuery());
  Shape key = getShape(getKey());
  Shape value = getShape(getValue());
  auto batch = [](ArrayRef<Size> shape) { return shape.drop_back(2); };
  if (query.size() < 2 || key.size() != query.size() ||
      value.size() != query.size() || batch(query) != batch(key) ||
      batch(query) != batch(value))
    return refuse(*this, "the query " + toString(query) + ", key " +
                             toString(key) + " and value " + toString(value) +
                             " must be equal batches of matrices");
  if (!conditions.equal(query.back(), key.back(),
                        "the queries have depth {}, but the keys {}") ||
      !conditions.equal(key.end()[-2], value.end()[-2],
                        "there are {} keys, but {} values"))
    return {};

  Shape scores = query;
  scores.back() = key.end()[-2];
  for (Value mask : getOperands().drop_front(3))
    if (broadcastShapes({scores, getShape(mask)}) != scores)
      return refuse(*this, "the mask " + toString(getShape(mask)) +
                               " does not broadcast to the scores " +
                               toString(scores));
  query.back() = value.back();
  return getTensorType(query, getQuery().getType().getElementType());
}
