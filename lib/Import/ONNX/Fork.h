// Imports the nodes after a question once for each answer, side by side. That
// ends when one form turns out invalid, and a run must then take the other; or
// when the two agree in rank again, and become the branches of a `graph.if`.

#ifndef RABBET_IMPORT_ONNX_FORK_H
#define RABBET_IMPORT_ONNX_FORK_H

#include "GraphImporter.h"

namespace rabbet::onnx {

/// Answers the question of the node at `position`, and moves that past the
/// nodes which it imports. Forms that differ in the rank of an output cannot
/// both stay: a model's graph picks one, and any other passes the question on.
mlir::LogicalResult importForms(GraphImporter &importer, Agenda &agenda,
                                size_t &position, const Question &question);

} // namespace rabbet::onnx

#endif // RABBET_IMPORT_ONNX_FORK_H
