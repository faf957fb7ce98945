#include "Passage.h"

#include "Symbols.h"

using namespace mlir;
using namespace rabbet::graph;

namespace rabbet::onnx {

std::string describe(const NamedValue &value) {
  if (value.tensor)
    return describe(value.tensor);
  const Sequence &sequence = *value.sequence;
  if (sequence.isPacked())
    return "a sequence of " + getTypeName(sequence.packing.elementType) +
           " tensors of rank " + std::to_string(sequence.packing.shape.size());
  if (sequence.list.empty())
    return "an empty sequence";
  std::string text = "a sequence with " + describe(sequence.list.front());
  for (Value tensor : sequence.list)
    if (!haveSameKind(tensor, sequence.list.front()))
      return text + " and " + describe(tensor);
  return text;
}

Passage::Passage(const NamedValue &first) : first(first) {
  if (first.sequence && first.sequence->isPacked())
    packing = first.sequence->packing;
}

Passage::Fit Passage::admit(const NamedValue &other, const Symbols &symbols,
                            size_t firstInner) {
  if (first.tensor || other.tensor)
    return first.tensor && other.tensor ? Fit::Fits : Fit::Never;
  if (!packing && !other.sequence->isPacked() &&
      std::ranges::equal(first.sequence->list, other.sequence->list,
                         haveSameKind))
    return Fit::Fits;

  SequencePacking wider = packing.value_or(SequencePacking());
  if (!wider.admit(*first.sequence) || !wider.admit(*other.sequence))
    return Fit::Never;
  for (std::optional<Size> &size : wider.shape)
    if (size && symbols.hasSymbolSince(*size, firstInner))
      size.reset();
  return std::exchange(packing, wider) == wider ? Fit::Fits : Fit::Widened;
}

void Passage::split(Emitter &emit, const NamedValue &value,
                    Tensors &tensors) const {
  if (value.tensor)
    return tensors.push_back(value.tensor);
  if (!packing)
    return tensors.append(value.sequence->list);
  Sequence packed = value.sequence->pack(emit, *packing).value_or(Sequence());
  tensors.push_back(packed.rows);
  if (!packing->isUniform())
    tensors.push_back(packed.elements);
}

NamedValue Passage::restore(ArrayRef<Value> &tensors) const {
  if (first.tensor)
    return {.tensor = tensors.consume_front()};
  if (!packing) {
    size_t length = first.sequence->list.size();
    return Sequence::ofList(std::exchange(tensors, tensors.drop_front(length))
                                .take_front(length))
        .share();
  }
  Value rows = tensors.consume_front();
  if (packing->isUniform())
    return Sequence::ofRows(rows).share();
  return Sequence{
      .packing = *packing, .rows = rows, .elements = tensors.consume_front()}
      .share();
}

} // namespace rabbet::onnx
