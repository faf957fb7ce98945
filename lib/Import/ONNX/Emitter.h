// The names of the dialect's builder that all of the importer uses.

#ifndef RABBET_IMPORT_ONNX_EMITTER_H
#define RABBET_IMPORT_ONNX_EMITTER_H

#include "rabbet/Dialect/Graph/Builder/Emitter.h"

namespace rabbet::onnx {

using graph::Emitter;
using graph::getElementType;
using graph::getRank;
using graph::Operand;

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_EMITTER_H
