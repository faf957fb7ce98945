#include "Stopwatch.h"

#include "rabbet/Base/Buffer.h"
#include "rabbet/Support/Errors.h"
#include "llvm/ADT/APFloat.h"

#include <cstring>
#include <list>

using namespace llvm;
using rabbet::runtime::DType;

namespace rabbet::measure {
namespace {

const fltSemantics *getSemantics(DType dtype) {
  switch (dtype) {
  case DType::Float16:
    return &APFloat::IEEEhalf();
  case DType::BFloat16:
    return &APFloat::BFloat();
  case DType::Float32:
    return &APFloat::IEEEsingle();
  case DType::Float64:
    return &APFloat::IEEEdouble();
  default:
    return nullptr;
  }
}

/// Floats lie between -1 and 1, as activations do. All else is zero, the one
/// index that every table has.
void fill(std::span<char> bytes, DType dtype) {
  std::ranges::fill(bytes, 0);
  const fltSemantics *semantics = getSemantics(dtype);
  if (!semantics)
    return;
  constexpr int period = 61;
  size_t width = runtime::getElementBytes(dtype);
  for (int phase = 0; phase < period; ++phase) {
    APFloat value(std::sin(phase + 1.0));
    bool isRounded = false;
    value.convert(*semantics, APFloat::rmNearestTiesToEven, &isRounded);
    uint64_t bits = value.bitcastToAPInt().getZExtValue();
    for (size_t at = phase * width; at < bytes.size(); at += period * width)
      std::memcpy(&bytes[at], &bits, width);
  }
}

class Inputs {
public:
  Error add(const runtime::TensorDescription &input,
            const SymbolValues &symbols) {
    std::vector<int64_t> &sizes = shapes.emplace_back();
    for (const runtime::Size &size : input.sizes) {
      const auto *symbol = std::get_if<std::string>(&size);
      sizes.push_back(symbol ? symbols.at(*symbol) : std::get<int64_t>(size));
    }
    runtime::Buffer &buffer = buffers.emplace_back();
    if (auto bytes = runtime::getTensorBytes(input.dtype, sizes))
      buffer = runtime::Buffer::allocate(*bytes);
    if (!buffer)
      return makeError("there is no memory for a tensor of " +
                       runtime::formatSizes(sizes));
    fill(buffer.bytes(), input.dtype);
    tensors.push_back({input.name, {input.dtype, sizes, buffer.data()}});
    return Error::success();
  }

  ArrayRef<runtime::NamedTensor> get() const { return tensors; }

private:
  std::list<std::vector<int64_t>> shapes;
  std::vector<runtime::Buffer> buffers;
  std::vector<runtime::NamedTensor> tensors;
};

} // namespace

Expected<Costs> timeModels(ArrayRef<std::unique_ptr<LoadedModel>> models,
                           const SymbolValues &sizes, Turns turns) {
  Inputs inputs;
  for (const auto &input : models.front()->getDescription().inputs)
    if (Error error = inputs.add(input, sizes))
      return error;
  Costs seconds(models.size(), INFINITY);
  for (int turn = 0; turn < turns.count; ++turn) {
    for (auto [model, best] : zip(models, seconds)) {
      runtime::Result<double> taken = model->time(inputs.get(), turns.length);
      if (!taken.ok())
        return makeError(taken.status().message);
      best = std::min(best, *taken);
    }
  }
  return seconds;
}

} // namespace rabbet::measure
