// Two builds give out every value, so nothing in them is fused. A third, the
// one that the user would get, is compared at the outputs.

#include "rabbet/Compiler/Verify.h"

#include "../Placement/Measure.h"
#include "Builds.h"
#include "Calibration.h"
#include "Measures.h"
#include "Probes.h"
#include "rabbet/Base/Text.h"
#include "rabbet/Support/Errors.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace rabbet::precision {

/// bfloat16 has three bits fewer than float16.
static double getDefaultLimit(const StringMap<std::string> &lowNodes) {
  bool hasBFloat = any_of(
      lowNodes, [](const auto &node) { return node.second == "bfloat16"; });
  return hasBFloat ? 4e-2 : 1e-2;
}

namespace {
/// The earliest probe at which something went wrong, on any sample.
struct Finding {
  size_t probe = SIZE_MAX;
  std::string text;

  void note(size_t index, const std::string &what, const Sample &sample) {
    if (!what.empty() && index < probe)
      *this = {index, what + ", on '" + sample.path + "'"};
  }
};

class Verifier {
public:
  Error compileBuilds(const Module &module, CompileOptions options);
  Error check(Sample &sample);
  Verdict conclude() const;

private:
  /// What is wrong with a value; empty if nothing is.
  std::string judge(const Difference &difference) const;
  void checkNodes(const Sample &sample, ArrayRef<runtime::TensorView> got,
                  ArrayRef<runtime::TensorView> wanted);

  std::optional<Build> real, probed, reference;
  std::vector<Probe> probes;
  StringMap<std::string> lowNodes;
  double limit = 0;
  std::string calibrationReport;

  /// Of any kind; and an overflow or a NaN.
  Finding first, firstFault;
  double nodeError = 0;
  Difference outputs;
};
} // namespace

Error Verifier::compileBuilds(const Module &module, CompileOptions options) {
  std::optional<double> maxError = options.precision.maxError;
  if (!options.precision.calibration.empty())
    if (Error error =
            calibrate(module, options, {}).moveInto(calibrationReport))
      return error;
  options.precision.maxError.reset();
  if (options.placement.measured)
    if (Error error = placement::measure(module, options, {}))
      return error;

  Expected<Builder> builder = Builder::create(module, options, {});
  if (!builder)
    return builder.takeError();
  Expected<Module> copy = module.clone();
  if (!copy)
    return copy.takeError();
  Expected<CompiledModel> model = compile(std::move(*copy), options);
  if (!model)
    return model.takeError();
  if (Error error = Build::load(*model).moveInto(real))
    return error;
  lowNodes = real->getLowNodes();
  limit = maxError.value_or(getDefaultLimit(lowNodes));

  auto probe = [&](mlir::ModuleOp graph) { probes = addProbes(graph); };
  if (Error error = builder->build(options.precision, probe).moveInto(probed))
    return error;
  return builder->buildPlain(probe).moveInto(reference);
}

std::string Verifier::judge(const Difference &difference) const {
  if (difference.hasNewInfinity)
    return "overflow: it gives an infinity where the plain build does not";
  if (difference.hasNewNaN)
    return "it gives NaN where the plain build does not";
  if (difference.error <= limit)
    return {};
  return formatv("its error is {0:e2}, past the limit of {1:e2}",
                 difference.error, limit);
}

void Verifier::checkNodes(const Sample &sample,
                          ArrayRef<runtime::TensorView> got,
                          ArrayRef<runtime::TensorView> wanted) {
  for (auto [index, probe] : enumerate(probes)) {
    if (probe.node.empty())
      continue;
    Difference difference = compare(got[index], wanted[index]);
    std::string found = judge(difference);
    bool isFault = std::isinf(difference.error);
    // A kernel may compute wider than its type and hide this; another may not.
    std::string dtype = lowNodes.lookup(probe.node);
    std::optional<double> most = getNarrowLimit(dtype);
    if (double size = most ? getMagnitude(wanted[index]) : 0;
        most && size > *most) {
      found = formatv(
          "overflow: its result reaches {0:e2}, beyond the range of {1}", size,
          dtype);
      isFault = true;
    }
    nodeError = std::max(nodeError, difference.error);
    first.note(index, found, sample);
    if (isFault)
      firstFault.note(index, found, sample);
  }
}

Error Verifier::check(Sample &sample) {
  Tensors wanted, inner, got;
  if (Error error = reference->run(sample).moveInto(wanted))
    return error;
  if (Error error = probed->run(sample).moveInto(inner))
    return error;
  if (Error error = real->run(sample).moveInto(got))
    return error;
  checkNodes(sample, ArrayRef(inner).drop_front(got.size()),
             ArrayRef(wanted).drop_front(got.size()));
  for (auto [value, expected] : zip(got, wanted))
    if (Difference difference = compare(value, expected);
        difference.error > outputs.error)
      outputs = difference;
  return Error::success();
}

/// Deep networks have inner values that err more than their outputs do. That
/// alone is no failure.
Verdict Verifier::conclude() const {
  Verdict verdict{calibrationReport, {}};
  auto report = [&](StringRef title, const Finding &finding) {
    const Probe &probe = probes[finding.probe];
    verdict.report +=
        runtime::escapeControls(formatv("{0} node '{1}' ({2}): {3}", title,
                                        probe.node, probe.opType, finding.text)
                                    .str()) +
        "\n";
  };
  if (first.text.empty())
    verdict.report += formatv("nodes: largest error {0:e2}, within {1:e2}\n",
                              nodeError, limit);
  else
    report("first to stray is", first);
  if (!firstFault.text.empty() && firstFault.probe != first.probe)
    report("then", firstFault);

  bool outputsHold = outputs.error <= limit;
  if (std::isinf(outputs.error))
    verdict.report += "outputs: their NaNs or infinities do not match\n";
  else
    verdict.report +=
        formatv("outputs: error {0:e2}, {1} {2:e2}\n", outputs.error,
                outputsHold ? "within" : "past", limit);
  if (outputsHold && firstFault.text.empty())
    return verdict;

  const Finding &culprit = outputsHold ? firstFault : first;
  verdict.failure =
      culprit.text.empty()
          ? "the build goes wrong at an output: " + judge(outputs)
          : "the build goes wrong at node '" + probes[culprit.probe].node + "'";
  if (!lowNodes.empty())
    verdict.failure += "; keep the nodes that lead there wide with "
                       "--keep-precision, or let --calibration choose";
  return verdict;
}

} // namespace rabbet::precision

Expected<rabbet::Verdict> rabbet::verifyBuild(const Module &module,
                                              const CompileOptions &options,
                                              const std::string &inputs) {
  Expected<StringList> paths = precision::listSamples(inputs);
  if (!paths)
    return paths.takeError();
  precision::Verifier verifier;
  if (Error error = verifier.compileBuilds(module, options))
    return error;
  for (const std::string &path : *paths) {
    Expected<precision::Sample> sample = precision::Sample::read(path);
    if (!sample)
      return sample.takeError();
    if (Error error = verifier.check(*sample))
      return error;
  }
  return verifier.conclude();
}
