#ifndef RABBET_DIALECT_TIR_IR_CONTRACTION_TD
#define RABBET_DIALECT_TIR_IR_CONTRACTION_TD

include "rabbet/Dialect/TIR/IR/TIRBase.td"

// Contractions stay whole for a back end to schedule. Their regions say how to
// get an operand's element and what to do with a result's, in any layout and
// with whatever was fused. Sums are `f32`.
class TIR_ContractionOp<string mnemonic, list<Trait> traits = []>
    : TIR_Op<mnemonic, traits # [RecursiveMemoryEffects, SingleBlock,
                                 HasParent<"KernelOp">]> {
  let hasRegionVerifier = 1;
}

def TIR_MatmulOp : TIR_ContractionOp<"matmul"> {
  let summary = "A batch of matrix products";
  let description = [{
    `lhs` takes (batch, row, k) and `rhs` takes (batch, k, column); each yields
    a float. `epilogue` takes (batch, row, column, sum), and stores.

    A back end may replace `rhs` with a `packed` buffer in an order of its own,
    which it notes in `packing`. It may sum in the narrower `accumulation` type;
    the epilogue still takes `f32`.
  }];
  let arguments = (ins Index:$batch, Index:$rows, Index:$columns, Index:$depth,
                       Optional<TIR_Buffer>:$packed,
                       OptionalAttr<DictionaryAttr>:$packing,
                       OptionalAttr<TypeAttr>:$accumulation);
  let regions = (region SizedRegion<1>:$lhs, MaxSizedRegion<1>:$rhs,
                        SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    `batch` $batch `rows` $rows `columns` $columns `depth` $depth
    (`packed` $packed^ `:` type($packed))? attr-dict
    `lhs` $lhs (`rhs` $rhs^)? `epilogue` $epilogue
  }];
}

def TIR_ConvOp : TIR_ContractionOp<"conv", [AttrSizedOperandSegments]> {
  let summary = "A convolution";
  let description = [{
    `lhs` takes (image, position..., channel) within the input, and `rhs` takes
    (filter, tap..., channel of the group); each yields a float. `epilogue`
    takes (image, position..., filter, sum), and stores. `channels` and `filters`
    are those of one group, and `pads` those before the input. Packing and
    accumulation are as in `tir.matmul`. If `exact`, the products must be summed
    as they are, without a transform that rounds.
  }];
  let arguments = (ins Index:$batch, Variadic<Index>:$input_sizes,
      Variadic<Index>:$output_sizes, Variadic<Index>:$pads,
      DenseI64ArrayAttr:$window, DenseI64ArrayAttr:$strides,
      DenseI64ArrayAttr:$dilations, I64Attr:$groups, I64Attr:$channels,
      I64Attr:$filters, Optional<TIR_Buffer>:$packed,
      OptionalAttr<DictionaryAttr>:$packing,
      OptionalAttr<TypeAttr>:$accumulation, UnitAttr:$exact);
  let regions = (region SizedRegion<1>:$lhs, MaxSizedRegion<1>:$rhs,
                        SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    `batch` $batch `from` `[` $input_sizes `]` `to` `[` $output_sizes `]`
    `pads` `[` $pads `]` `window` $window `strides` $strides
    `dilations` $dilations `groups` $groups `channels` $channels
    `filters` $filters (`packed` $packed^ `:` type($packed))? attr-dict
    `lhs` $lhs (`rhs` $rhs^)? `epilogue` $epilogue
  }];
}

def TIR_AttentionOp : TIR_ContractionOp<"attention"> {
  let summary = "A batch of softmax-weighted sums";
  let description = [{
    `query`, `key` and `value` take (batch, row, column) and yield a float.
    `score` takes (batch, query, key, their dot product) and yields what enters
    the softmax. `epilogue` takes (batch, query, column, sum), and stores. If
    `guarded`, weights that would be NaN are zero.
  }];
  let arguments = (ins Index:$batch, Index:$queries, Index:$keys, Index:$depth,
                       Index:$value_depth, UnitAttr:$guarded);
  let regions = (region SizedRegion<1>:$query, SizedRegion<1>:$key,
                        SizedRegion<1>:$value, SizedRegion<1>:$score,
                        SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    `batch` $batch `queries` $queries `keys` $keys `depth` $depth
    `value_depth` $value_depth (`guarded` $guarded^)? attr-dict
    `query` $query `key` $key `value` $value `score` $score `epilogue` $epilogue
  }];
}

def TIR_YieldOp : TIR_Op<"yield", [Pure, Terminator,
    ParentOneOf<["MatmulOp", "ConvOp", "AttentionOp"]>]> {
  let summary = "Ends a region of a contraction";
  let arguments = (ins Optional<AnyTypeOf<[F16, BF16, F32]>>:$value);
  let assemblyFormat = "attr-dict ($value^ `:` type($value))?";
}

#endif // RABBET_DIALECT_TIR_IR_CONTRACTION_TD
