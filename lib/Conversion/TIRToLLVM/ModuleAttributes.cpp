// Weights, steps and runtime modules stay in the IR, so that printing a module
// loses nothing.

#include "rabbet/Conversion/TIRToLLVM.h"

using namespace mlir;
using namespace rabbet;

static constexpr StringLiteral weightsAttrName = "tir.weights";
static constexpr StringLiteral stepsAttrName = "tir.steps";
static constexpr StringLiteral modulesAttrName = "tir.modules";

/// Reads an array of dictionaries; `read` gives nothing for a malformed one.
template <typename Entry>
static FailureOr<SmallVector<Entry>>
readEntries(ModuleOp module, StringRef name,
            std::optional<Entry> (*read)(DictionaryAttr)) {
  auto array = module->getAttrOfType<ArrayAttr>(name);
  if (!array)
    return emitError(module.getLoc())
           << "the module has no '" << name
           << "'; the pipeline must include tir-to-llvm";
  SmallVector<Entry> entries;
  for (Attribute element : array) {
    auto fields = dyn_cast<DictionaryAttr>(element);
    std::optional<Entry> entry = fields ? read(fields) : std::nullopt;
    if (!entry)
      return emitError(module.getLoc()) << "entry " << entries.size() << " of '"
                                        << name << "' is malformed";
    entries.push_back(std::move(*entry));
  }
  return entries;
}

static std::optional<PlacedWeight> readWeight(DictionaryAttr fields) {
  auto offset = fields.getAs<IntegerAttr>("offset");
  auto value = fields.getAs<ElementsAttr>("value");
  if (!offset || !offset.getType().isSignlessInteger(64) ||
      offset.getInt() < 0 || !value || !value.getElementType().isIntOrFloat())
    return std::nullopt;
  return PlacedWeight{offset.getInt(), value};
}

static std::optional<ProfileStep> readStep(DictionaryAttr fields) {
  auto kernel = fields.getAs<StringAttr>("kernel");
  auto nodes = fields.getAs<ArrayAttr>("nodes");
  if (!kernel || !nodes || !llvm::all_of(nodes, llvm::IsaPred<StringAttr>))
    return std::nullopt;
  return ProfileStep{
      kernel.getValue(),
      SmallVector<StringRef>(nodes.getAsValueRange<StringAttr>())};
}

static std::optional<NeededModule> readModule(DictionaryAttr fields) {
  auto name = fields.getAs<StringAttr>("name");
  auto howToGet = fields.getAs<StringAttr>("how_to_get");
  auto offsets = fields.getAs<DenseI64ArrayAttr>("blob_offsets");
  auto bytes = fields.getAs<DenseI64ArrayAttr>("blob_bytes");
  if (!name || !howToGet || !offsets || !bytes ||
      offsets.size() != bytes.size())
    return std::nullopt;
  return NeededModule{name.getValue(), howToGet.getValue(),
                      llvm::to_vector(offsets.asArrayRef()),
                      llvm::to_vector(bytes.asArrayRef())};
}

FailureOr<SmallVector<NeededModule>> rabbet::getNeededModules(ModuleOp module) {
  if (!module->hasAttr(modulesAttrName))
    return SmallVector<NeededModule>();
  return readEntries(module, modulesAttrName, readModule);
}

FailureOr<SmallVector<PlacedWeight>> rabbet::getPlacedWeights(ModuleOp module) {
  return readEntries(module, weightsAttrName, readWeight);
}

FailureOr<SmallVector<ProfileStep>> rabbet::getProfileSteps(ModuleOp module) {
  return readEntries(module, stepsAttrName, readStep);
}

void rabbet::setNeededModules(ModuleOp module, ArrayRef<NeededModule> modules) {
  if (modules.empty())
    return;
  Builder b(module);
  SmallVector<Attribute> entries;
  for (const NeededModule &needed : modules)
    entries.push_back(b.getDictionaryAttr(
        {b.getNamedAttr("name", b.getStringAttr(needed.name)),
         b.getNamedAttr("how_to_get", b.getStringAttr(needed.howToGet)),
         b.getNamedAttr("blob_offsets",
                        b.getDenseI64ArrayAttr(needed.blobOffsets)),
         b.getNamedAttr("blob_bytes",
                        b.getDenseI64ArrayAttr(needed.blobBytes))}));
  module->setAttr(modulesAttrName, b.getArrayAttr(entries));
}

void rabbet::setPlacedWeights(ModuleOp module, ArrayRef<PlacedWeight> weights) {
  Builder b(module);
  SmallVector<Attribute> entries;
  for (const PlacedWeight &weight : weights)
    entries.push_back(b.getDictionaryAttr(
        {b.getNamedAttr("offset", b.getI64IntegerAttr(weight.offset)),
         b.getNamedAttr("value", weight.value)}));
  module->setAttr(weightsAttrName, b.getArrayAttr(entries));
}

void rabbet::setProfileSteps(ModuleOp module, ArrayRef<ProfileStep> steps) {
  Builder b(module);
  SmallVector<Attribute> entries;
  for (const ProfileStep &step : steps)
    entries.push_back(b.getDictionaryAttr(
        {b.getNamedAttr("kernel", b.getStringAttr(step.kernel)),
         b.getNamedAttr("nodes", b.getStrArrayAttr(step.nodes))}));
  module->setAttr(stepsAttrName, b.getArrayAttr(entries));
}
