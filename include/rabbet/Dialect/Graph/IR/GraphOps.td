#ifndef RABBET_DIALECT_GRAPH_IR_GRAPHOPS_TD
#define RABBET_DIALECT_GRAPH_IR_GRAPHOPS_TD

include "rabbet/Dialect/Graph/IR/Contraction.td"
include "rabbet/Dialect/Graph/IR/ControlFlow.td"
include "rabbet/Dialect/Graph/IR/Convolution.td"
include "rabbet/Dialect/Graph/IR/Elementwise.td"
include "rabbet/Dialect/Graph/IR/Movement.td"
include "rabbet/Dialect/Graph/IR/Reduction.td"
include "rabbet/Dialect/Graph/IR/Source.td"
include "rabbet/Dialect/Graph/IR/Structure.td"

#endif // RABBET_DIALECT_GRAPH_IR_GRAPHOPS_TD
