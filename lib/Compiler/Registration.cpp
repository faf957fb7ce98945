#include "rabbet/Compiler/Registration.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/Passes.h"
#include "rabbet/Backend/CPU/Passes.h"
#include "rabbet/Conversion/Passes.h"
#include "rabbet/Dialect/Graph/IR/Graph.h"
#include "rabbet/Dialect/Graph/Transforms/Passes.h"
#include "rabbet/Dialect/TIR/IR/TIR.h"
#include "rabbet/Dialect/TIR/Transforms/Passes.h"

using namespace mlir;

void rabbet::registerDialects(DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, tir::TIRDialect, arith::ArithDialect,
                  cf::ControlFlowDialect, func::FuncDialect, LLVM::LLVMDialect,
                  math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                  ub::UBDialect, vector::VectorDialect>();
}

void rabbet::registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerLoopInvariantCodeMotionPass();
  registerSymbolDCEPass();
  graph::registerGraphPasses();
  tir::registerTIRPasses();
  registerConversionPasses();
  cpu::registerCPUPasses();
}
