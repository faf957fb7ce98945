#include "SizeSyntax.h"

using namespace mlir;
using namespace rabbet::graph;

static ParseResult parseSum(AsmParser &parser, Size &sum);

static ParseResult parseCall(AsmParser &parser, StringRef function,
                             Size &result) {
  SMLoc location = parser.getCurrentLocation();
  Size lhs, rhs;
  if (parseSum(parser, lhs) || parser.parseComma() || parseSum(parser, rhs) ||
      parser.parseRParen())
    return failure();
  if (function == "floordiv")
    result = lhs.floorDiv(rhs);
  else if (function == "min")
    result = Size::min(lhs, rhs);
  else if (function == "max")
    result = Size::max(lhs, rhs);
  else
    return parser.emitError(location, "expected floordiv, min or max, not '")
           << function << "'";
  return success();
}

static ParseResult parseFactor(AsmParser &parser, Size &factor) {
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parseSum(parser, factor) || parser.parseRParen());
  std::string name;
  if (succeeded(parser.parseOptionalKeywordOrString(&name))) {
    if (succeeded(parser.parseOptionalLParen()))
      return parseCall(parser, name, factor);
    factor = Size::symbol(name);
    return success();
  }
  int64_t constant = 0;
  if (parser.parseInteger(constant))
    return failure();
  factor = constant;
  return success();
}

static ParseResult parseSum(AsmParser &parser, Size &sum) {
  sum = 0;
  bool negative = succeeded(parser.parseOptionalMinus());
  do {
    Size term = negative ? -1 : 1;
    do {
      Size factor;
      if (parseFactor(parser, factor))
        return failure();
      term = term * factor;
    } while (succeeded(parser.parseOptionalStar()));
    sum = sum + term;
    negative = succeeded(parser.parseOptionalMinus());
  } while (negative || succeeded(parser.parseOptionalPlus()));
  return success();
}

static SizesAttr parseSizes(AsmParser &parser, AsmParser::Delimiter delimiter) {
  Shape sizes;
  if (parser.parseCommaSeparatedList(
          delimiter, [&] { return parseSum(parser, sizes.emplace_back()); }))
    return {};
  return SizesAttr::get(parser.getContext(), sizes);
}

ParseResult rabbet::graph::parseSizeList(AsmParser &parser, SizesAttr &sizes) {
  sizes = parseSizes(parser, AsmParser::Delimiter::Square);
  return success(static_cast<bool>(sizes));
}

void rabbet::graph::printSizeList(AsmPrinter &printer, Operation *,
                                  SizesAttr sizes) {
  printer << toString(sizes.getValue());
}

Attribute SizesAttr::parse(AsmParser &parser, Type) {
  return parseSizes(parser, AsmParser::Delimiter::LessGreater);
}

void SizesAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getValue(), printer,
                        [&](const Size &size) { printer << size.str(); });
  printer << '>';
}
