#ifndef RABBET_DIALECT_GRAPH_IR_ELEMENTWISE_TD
#define RABBET_DIALECT_GRAPH_IR_ELEMENTWISE_TD

include "rabbet/Dialect/Graph/IR/GraphBase.td"

class Graph_ElementwiseOp<string mnemonic, string summaryText,
                          Graph_Precision precision, list<Trait> traits = []>
    : Graph_Op<mnemonic, Graph_Fusion<"Elementwise">, precision,
               traits # [Graph_LayoutOpInterface]> {
  let summary = summaryText;
  let members = [{
    std::optional<OpLayouts> followLayout(const Layout &layout) {
      return followElementwise(*this, layout);
    }
  }];
}

class Graph_UnaryOp<string mnemonic, string summaryText,
                    Graph_Precision precision, Type type = Graph_FloatTensor>
    : Graph_ElementwiseOp<mnemonic, summaryText, precision,
                          [AllTypesMatch<["input", "result"]>]> {
  let description = "```mlir\n%y = graph." # mnemonic # " %x : tensor<4x" #
      !if(!eq(type, Graph_BitsTensor), "i1", "f32") # ">\n```";
  let arguments = (ins type:$input);
  let assemblyFormat = "$input attr-dict `:` type($result)";
  let extraClassDefinition = [{
    ::mlir::RankedTensorType $cppClass::inferType(SizeConditions &) {
      return getInput().getType();
    }
  }];
}

class Graph_BinaryOp<string mnemonic, string summaryText,
                     Graph_Precision precision, Type type = Graph_NumberTensor>
    : Graph_ElementwiseOp<mnemonic, summaryText, precision> {
  defvar element = !cond(!eq(type, Graph_BitsTensor): "i1",
                         !eq(type, Graph_IntegerTensor): "i32", true: "f32");
  let description = "Each operand is a scalar, or has the result's rank and " #
      "each size equal to the result's or 1.\n\n```mlir\n%y = graph." #
      mnemonic # " %a, %b : tensor<2x4x" # element # ">, tensor<1x4x" #
      element # "> -> tensor<2x4x" # element # ">\n```";
  let arguments = (ins type:$lhs, type:$rhs);
  let extraClassDefinition = [{
    ::mlir::RankedTensorType $cppClass::inferType(SizeConditions &) {
      return inferElementwiseType(*this, getOperands());
    }
  }];
}

def Graph_AbsOp : Graph_UnaryOp<"abs", "Absolute value",
    FollowsPrecision, Graph_NumberTensor>;
def Graph_NegOp : Graph_UnaryOp<"neg", "Negation",
    FollowsPrecision, Graph_NumberTensor>;
def Graph_ReluOp : Graph_UnaryOp<"relu", "max(x, 0)",
    FollowsPrecision, Graph_NumberTensor>;
def Graph_NotOp : Graph_UnaryOp<"not", "Complement",
    KeepsPrecision, Graph_BitsTensor>;
def Graph_CeilOp : Graph_UnaryOp<"ceil", "Round up", KeepsPrecision>;
def Graph_FloorOp : Graph_UnaryOp<"floor", "Round down", KeepsPrecision>;
def Graph_RoundOp : Graph_UnaryOp<"round", "Round to nearest, ties to even",
    KeepsPrecision>;
def Graph_SqrtOp : Graph_UnaryOp<"sqrt", "Square root", KeepsPrecision>;
def Graph_ExpOp : Graph_UnaryOp<"exp", "Natural exponential", KeepsPrecision>;
def Graph_LogOp : Graph_UnaryOp<"log", "Natural logarithm", KeepsPrecision>;
def Graph_Log1pOp : Graph_UnaryOp<"log1p", "log(1 + x), accurate near zero",
    KeepsPrecision>;
def Graph_SinOp : Graph_UnaryOp<"sin", "Sine", KeepsOperandPrecision>;
def Graph_CosOp : Graph_UnaryOp<"cos", "Cosine", KeepsOperandPrecision>;
def Graph_AtanOp : Graph_UnaryOp<"atan", "Inverse tangent", KeepsPrecision>;
def Graph_TanhOp : Graph_UnaryOp<"tanh", "Hyperbolic tangent",
    FollowsPrecision>;
def Graph_ErfOp : Graph_UnaryOp<"erf", "Error function", FollowsPrecision>;
def Graph_SigmoidOp : Graph_UnaryOp<"sigmoid", "1 / (1 + exp(-x))",
    FollowsNeighbours>;
def Graph_SiluOp : Graph_UnaryOp<"silu", "x * sigmoid(x)", FollowsPrecision>;
def Graph_GeluOp : Graph_UnaryOp<"gelu", "x * (1 + erf(x / sqrt(2))) / 2",
    FollowsPrecision>;
def Graph_GeluTanhOp : Graph_UnaryOp<"gelu_tanh",
    "x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2",
    FollowsPrecision>;

def Graph_AddOp : Graph_BinaryOp<"add", "Sum", FollowsNeighbours>;
def Graph_SubOp : Graph_BinaryOp<"sub", "Difference", FollowsNeighbours>;
def Graph_MulOp : Graph_BinaryOp<"mul", "Product", FollowsNeighbours>;
def Graph_DivOp : Graph_BinaryOp<"div",
    "Quotient; for integers, truncated, and an error if the divisor is zero",
    KeepsPrecision>;
def Graph_RemOp : Graph_BinaryOp<"rem",
    "Remainder of the truncated quotient, with the dividend's sign",
    KeepsPrecision>;
def Graph_PowOp : Graph_BinaryOp<"pow", "Power", KeepsPrecision>;
def Graph_MinOp : Graph_BinaryOp<"min", "Minimum; NaN if either is",
    FollowsPrecision>;
def Graph_MaxOp : Graph_BinaryOp<"max", "Maximum; NaN if either is",
    FollowsPrecision>;
def Graph_AndOp : Graph_BinaryOp<"and", "Bitwise and",
    KeepsPrecision, Graph_BitsTensor>;
def Graph_OrOp : Graph_BinaryOp<"or", "Bitwise or",
    KeepsPrecision, Graph_BitsTensor>;
def Graph_XorOp : Graph_BinaryOp<"xor", "Exclusive or",
    KeepsPrecision, Graph_BitsTensor>;
def Graph_ShiftLeftOp : Graph_BinaryOp<"shift_left",
    "Left shift; a count that is negative or too large shifts all bits out",
    KeepsPrecision, Graph_IntegerTensor>;
def Graph_ShiftRightOp : Graph_BinaryOp<"shift_right",
    "Right shift, which keeps a sign; counts are as in `graph.shift_left`",
    KeepsPrecision, Graph_IntegerTensor>;

def Graph_Comparison : Graph_Enum<"Comparison", "comparison", [
  I32EnumAttrCase<"Equal", 0, "eq">, I32EnumAttrCase<"NotEqual", 1, "ne">,
  I32EnumAttrCase<"Less", 2, "lt">, I32EnumAttrCase<"LessEqual", 3, "le">,
  I32EnumAttrCase<"Greater", 4, "gt">, I32EnumAttrCase<"GreaterEqual", 5, "ge">
]>;

def Graph_CompareOp
    : Graph_ElementwiseOp<"compare", "Comparison", KeepsPrecision> {
  let description = [{
    Only `ne` holds for a NaN, so comparing a value with itself finds them.

    ```mlir
    %nan = graph.compare %x, %x ne : tensor<4xf32>, tensor<4xf32> -> tensor<4xi1>
    ```
  }];
  let arguments = (ins Graph_Tensor:$lhs, Graph_Tensor:$rhs,
                       Graph_Comparison:$comparison);
  let attributeFormat = "$comparison";
}

def Graph_SelectOp
    : Graph_ElementwiseOp<"select", "One of two values", FollowsNeighbours> {
  let description = [{
    ```mlir
    %y = graph.select %c, %a, %b : tensor<4xi1>, tensor<4xf32>, tensor<f32> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Graph_BoolTensor:$condition, Graph_Tensor:$ifTrue,
                       Graph_Tensor:$ifFalse);
}

def Graph_CastOp
    : Graph_ElementwiseOp<"cast", "Change of element type", KeepsPrecision> {
  let description = [{
    Floats round to nearest and truncate to integers; whatever is not zero is
    true.

    ```mlir
    %y = graph.cast %x : tensor<4xi64> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Graph_Tensor:$input);
  let hasFolder = 1;
}

def Graph_BitcastOp : Graph_ElementwiseOp<"bitcast",
    "The same bits, as another type of that width", KeepsOperandPrecision> {
  let description = [{
    ```mlir
    %y = graph.bitcast %x : tensor<4xi32> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Graph_NumberTensor:$input);
}

#endif // RABBET_DIALECT_GRAPH_IR_ELEMENTWISE_TD
