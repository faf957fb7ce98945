#include "LayoutRequest.h"

#include "rabbet/Support/Errors.h"

using namespace mlir;
using namespace rabbet;
using namespace rabbet::graph;
using llvm::Expected;

static constexpr size_t maxSpatialRank = 3;
/// The logical number of the first spatial axis, in images and in weights.
static constexpr unsigned firstSpatialAxis = 2;

static Expected<const OpName *> parseOpName(StringRef name) {
  std::vector<std::string> known;
  for (const OpName &opName : OpName::getImageOps()) {
    if (opName.name == name)
      return &opName;
    known.push_back(opName.name.str());
  }
  return makeUnknownNameError("op for a layout", name, known);
}

/// Parses a layout of any number of spatial axes as one of three. The missing
/// axes go just before the first that is given.
static std::optional<Layout> parseLayout(StringRef name,
                                         std::string (*getLetters)(size_t)) {
  std::string letters = getLetters(maxSpatialRank);
  std::string full = name.str();
  for (size_t rank = 1; rank < maxSpatialRank; ++rank)
    if (Layout::parse(name, getLetters(rank)))
      full.insert(name.find(letters[letters.size() - rank]),
                  letters.substr(firstSpatialAxis, maxSpatialRank - rank));
  return Layout::parse(full, letters);
}

/// The opposite of what `parseLayout` adds.
static Layout dropSpatialAxes(Layout layout, size_t spatialRank) {
  unsigned count = maxSpatialRank - spatialRank;
  llvm::erase_if(layout.axes, [&](Layout::Axis axis) {
    return axis.logical >= firstSpatialAxis &&
           axis.logical < firstSpatialAxis + count;
  });
  for (Layout::Axis &axis : layout.axes)
    if (axis.logical >= firstSpatialAxis)
      axis.logical -= count;
  return layout;
}

Expected<std::vector<LayoutRequest>>
LayoutRequest::parse(ArrayRef<std::string> layouts, ArrayRef<std::string> ops) {
  if (layouts.size() != 1 && layouts.size() != ops.size())
    return makeError(Twine(layouts.size()) + " layouts do not fit " +
                     Twine(ops.size()) +
                     " listed ops; give one layout for all ops, or one for "
                     "each op in --desired-layout-ops");
  std::vector<LayoutRequest> requests(std::max<size_t>(ops.size(), 1));
  for (auto [index, request] : llvm::enumerate(requests)) {
    auto [dataName, kernelName] =
        StringRef(layouts[layouts.size() == 1 ? 0 : index]).split(':');
    std::optional<Layout> data = parseLayout(dataName, Layout::getDataLetters);
    if (!data)
      return makeError("unknown layout '" + dataName +
                       "'. Choices: NCHW, NHWC or any other order of those "
                       "letters, with blocks as in NCHW4c; NCW and NCDHW name "
                       "the axes in 1-D and 3-D");
    request.data = *data;
    request.kernel = parseLayout(kernelName, Layout::getKernelLetters);
    if (!request.kernel && !kernelName.empty() && kernelName != "default")
      return makeError("unknown kernel layout '" + kernelName +
                       "'. Choices: default, OIHW, HWIO or any other order of "
                       "those letters, with blocks as in OIHW4i4o");
    if (ops.empty())
      continue;
    if (llvm::count(ops, ops[index]) > 1)
      return makeError("'" + ops[index] +
                       "' is listed twice; give each op one layout");
    if (llvm::Error error = parseOpName(ops[index]).moveInto(request.opName))
      return error;
  }
  return requests;
}

bool LayoutRequest::matches(NamedLayoutOpInterface op) const {
  return !opName || (!opName->graphOp.empty() && opName->matches(op));
}

OpLayouts LayoutRequest::getLayoutsOf(NamedLayoutOpInterface op) const {
  std::optional<Layout> weights;
  if (kernel)
    weights = dropSpatialAxes(*kernel, op.getSpatialRank());
  return op.chooseLayouts(dropSpatialAxes(data, op.getSpatialRank()), weights);
}

std::string LayoutRequest::explainMiss() const {
  if (!opName)
    return {};
  return ("the layout for '" + opName->name + "' has no effect: " +
          (opName->graphOp.empty() ? "that op follows the layout of its input"
                                   : "the model has no such op"))
      .str();
}
