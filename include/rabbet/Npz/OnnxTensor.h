// The .pb files of ONNX's test data: each is one serialised `TensorProto`.

#ifndef RABBET_NPZ_ONNXTENSOR_H
#define RABBET_NPZ_ONNXTENSOR_H

#include "rabbet/Npz/Npz.h"

namespace rabbet::npz {

/// A failure's message follows the file's name: "is cut short".
runtime::Result<Array> parseOnnxTensor(std::span<const char> bytes);

} // namespace rabbet::npz

#endif // RABBET_NPZ_ONNXTENSOR_H
