// Two builds give out every value, so nothing in them is fused. A third, the
// one that the user would get, is compared at the outputs.

#include "rabbet/Compiler/Verify.h"

#include "Builds.h"
#include "Calibration.h"
#include "Measures.h"
#include "Probes.h"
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
class Verifier {
public:
  Error compileBuilds(const Module &module, CompileOptions options);
  Error check(const Sample &sample);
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

  /// The earliest probe that failed on any sample.
  size_t firstFailed = SIZE_MAX;
  std::string fault;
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
  for (size_t index = 0; index < std::min(probes.size(), firstFailed);
       ++index) {
    if (probes[index].node.empty())
      continue;
    Difference difference = compare(got[index], wanted[index]);
    std::string found = judge(difference);
    // A kernel may compute wider than its type and hide this; another may not.
    std::string dtype = lowNodes.lookup(probes[index].node);
    if (std::optional<double> most = getNarrowLimit(dtype))
      if (double size = getMagnitude(wanted[index]); size > *most)
        found = formatv("overflow: its result reaches {0:e2}, beyond the "
                        "range of {1}",
                        size, dtype);
    nodeError = std::max(nodeError, difference.error);
    if (!found.empty()) {
      firstFailed = index;
      fault = found + ", on '" + sample.path + "'";
    }
  }
}

Error Verifier::check(const Sample &sample) {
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

Verdict Verifier::conclude() const {
  Verdict verdict{calibrationReport, {}};
  if (fault.empty()) {
    verdict.report += formatv("nodes: largest error {0:e2}, within {1:e2}\n",
                              nodeError, limit);
  } else {
    const Probe &probe = probes[firstFailed];
    verdict.report += formatv("first to fail is node '{0}' ({1}): {2}\n",
                              probe.node, probe.opType, fault);
    verdict.failure = "the build goes wrong at node '" + probe.node + "'";
    if (!lowNodes.empty())
      verdict.failure += "; keep it or the nodes before it wide with "
                         "--keep-precision, or let --calibration choose";
  }
  verdict.report +=
      std::isinf(outputs.error)
          ? "outputs: their finite values do not match\n"
          : formatv("outputs: error {0:e2}\n", outputs.error).str();
  if (std::string found = judge(outputs); fault.empty() && !found.empty())
    verdict.failure = "the build goes wrong at an output: " + found;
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
