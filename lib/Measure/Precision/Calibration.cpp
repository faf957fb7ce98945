// Nodes whose values leave the low type's range stay wide. If the error is
// still too large, the rest are ranked by what each alone does to the outputs,
// and a few real builds find how many from the top must stay wide.

#include "rabbet/Measure/Calibration.h"

#include "Builds.h"
#include "Differences.h"
#include "Probes.h"
#include "rabbet/Base/Text.h"
#include "rabbet/Pipeline/Builder.h"
#include "rabbet/Support/Errors.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace rabbet::measure {

/// Once a choice is within the budget, a smaller one is sought only until the
/// search has made this many builds.
static constexpr int maxSearchBuilds = 5;

/// The reference's outputs are kept up to this size, and computed anew beyond.
static constexpr size_t maxCachedBytes = 256 << 20;

static size_t countBytes(const runtime::TensorView &tensor) {
  return runtime::getTensorBytes(tensor.dtype, tensor.sizes).value_or(0);
}

namespace {
/// A copy of the outputs of a run.
class SavedTensors {
public:
  explicit SavedTensors(const Tensors &tensors) : views(tensors) {
    for (runtime::TensorView &view : views) {
      view.sizes = sizes.emplace_back(view.sizes.begin(), view.sizes.end());
      const auto *begin = static_cast<const char *>(view.data);
      view.data = data.emplace_back(begin, begin + countBytes(view)).data();
    }
  }

  const Tensors &get() const { return views; }

private:
  std::list<std::vector<int64_t>> sizes;
  std::list<std::vector<char>> data;
  Tensors views;
};

/// A choice of wide nodes, as it was measured.
struct Trial {
  std::vector<WideNode> wideNodes;
  StringMap<std::string> lowNodes;
  double error = 0;
  size_t worstSample = 0;
};

struct Suspect {
  std::string node;
  /// Of the outputs, with only this node low.
  double error;
};

class Calibrator {
public:
  Calibrator(BuildFactory &factory, PrecisionRequest request,
             StringList samples, double budget)
      : factory(factory), request(std::move(request)),
        samples(std::move(samples)), budget(budget) {}

  Expected<Trial> run();

private:
  Expected<Tensors> getReference(Sample &sample);
  void saveReference(const Sample &sample, const Tensors &outputs);
  Expected<Trial> measure(std::vector<WideNode> wideNodes,
                          std::optional<size_t> hardSample = {});
  Expected<Trial> measure(Build &build, std::optional<size_t> hardSample = {});
  Error recordRanges();
  std::vector<WideNode> addOutOfRange(const Trial &trial, bool sparesFollowers);
  Expected<std::vector<Suspect>> rank(const Trial &trial);
  Expected<Trial> search(const Trial &start);
  Expected<Trial> prune(Trial best, size_t settled, int buildLimit);

  BuildFactory &factory;
  PrecisionRequest request;
  StringList samples;
  double budget;

  std::optional<Build> reference;
  std::map<std::string, SavedTensors> cache;
  size_t cachedBytes = 0;

  std::vector<Probe> probes;
  /// The largest magnitude at each probe, over all samples.
  std::vector<double> ranges;
};
} // namespace

Expected<Tensors> Calibrator::getReference(Sample &sample) {
  if (auto saved = cache.find(sample.path); saved != cache.end())
    return saved->second.get();
  if (!reference)
    if (Error error = factory.buildPlain().moveInto(reference))
      return error;
  return reference->run(sample);
}

void Calibrator::saveReference(const Sample &sample, const Tensors &outputs) {
  for (const runtime::TensorView &output : outputs)
    cachedBytes += countBytes(output);
  if (cachedBytes <= maxCachedBytes)
    cache.try_emplace(sample.path, outputs);
}

Expected<Trial> Calibrator::measure(std::vector<WideNode> wideNodes,
                                    std::optional<size_t> hardSample) {
  request.wideNodes = std::move(wideNodes);
  Expected<Build> build = factory.build(request);
  if (!build)
    return build.takeError();
  return measure(*build, hardSample);
}

/// `hardSample` is the one likeliest to fail. If it is given, measuring starts
/// with it, and stops as soon as the error is past the budget.
Expected<Trial> Calibrator::measure(Build &build,
                                    std::optional<size_t> hardSample) {
  Trial trial{request.wideNodes, build.getLowNodes()};
  for (size_t count = 0; count < samples.size(); ++count) {
    if (hardSample && trial.error > budget)
      break;
    size_t index = (hardSample.value_or(0) + count) % samples.size();
    Expected<Sample> sample = Sample::read(samples[index]);
    if (!sample)
      return sample.takeError();
    Expected<Tensors> wanted = getReference(*sample);
    if (!wanted)
      return wanted.takeError();
    // The reference has run, so a failure comes from low precision, as when an
    // index overflows. It counts as an infinite error.
    std::optional<Tensors> got = expectedToOptional(build.run(*sample));
    double error = got ? getError(*got, *wanted) : INFINITY;
    if (error > trial.error) {
      trial.error = error;
      trial.worstSample = index;
    }
  }
  return trial;
}

Error Calibrator::recordRanges() {
  Expected<Build> build = factory.buildPlain(
      [&](mlir::ModuleOp module) { probes = addProbes(module); });
  if (!build)
    return build.takeError();
  ranges.assign(probes.size(), 0);
  for (const std::string &path : samples) {
    Expected<Sample> sample = Sample::read(path);
    if (!sample)
      return sample.takeError();
    Expected<Tensors> outputs = build->run(*sample);
    if (!outputs)
      return outputs.takeError();
    for (auto [range, value] :
         zip_equal(ranges, ArrayRef(*outputs).take_back(probes.size())))
      range = std::max(range, getMagnitude(value));
    outputs->resize(outputs->size() - probes.size());
    saveReference(*sample, *outputs);
  }
  return Error::success();
}

/// Adds the low nodes whose results or operands leave their type's range. Some
/// nodes are low only because their operands are, and turn wide when those do.
/// `sparesFollowers` leaves them out, so that the list stays short.
std::vector<WideNode> Calibrator::addOutOfRange(const Trial &trial,
                                                bool sparesFollowers) {
  std::vector<WideNode> wideNodes = trial.wideNodes;
  for (auto [probe, range] : zip_equal(probes, ranges)) {
    std::string dtype = trial.lowNodes.lookup(probe.node);
    std::optional<double> limit = getNarrowLimit(dtype);
    if (!limit || std::ranges::count(wideNodes, probe.node, &WideNode::name))
      continue;
    double operands = 0;
    for (size_t operand : probe.operands)
      operands = std::max(operands, ranges[operand]);
    bool readsTooMuch = operands > *limit;
    if (readsTooMuch ? probe.follows && sparesFollowers : range <= *limit)
      continue;
    wideNodes.push_back({probe.node, "range",
                         formatv("{0} reaches {1:e2}, beyond the range of {2}",
                                 readsTooMuch ? "an operand" : "its result",
                                 readsTooMuch ? operands : range, dtype)});
  }
  return wideNodes;
}

/// Sorts the low nodes by the error that each makes alone, the worst first. It
/// uses only the sample on which `trial` erred most.
Expected<std::vector<Suspect>> Calibrator::rank(const Trial &trial) {
  std::vector<Switch> switches;
  Expected<Build> build = factory.buildPlain([&](mlir::ModuleOp module) {
    switches = addSwitches(module, trial.lowNodes);
  });
  if (!build)
    return build.takeError();
  Expected<Sample> sample = Sample::read(samples[trial.worstSample]);
  if (!sample)
    return sample.takeError();

  static constexpr bool states[] = {false, true};
  auto runWith = [&](const Switch *on) {
    std::vector<runtime::NamedTensor> inputs;
    inputs.reserve(switches.size());
    for (const Switch &each : switches)
      inputs.push_back(
          {each.input, {runtime::DType::Bool, {}, &states[&each == on]}});
    return build->run(*sample, inputs);
  };
  Expected<Tensors> exact = runWith(nullptr);
  if (!exact)
    return exact.takeError();
  SavedTensors wanted(*exact);
  std::vector<Suspect> suspects;
  for (const Switch &each : switches) {
    std::optional<Tensors> got = expectedToOptional(runWith(&each));
    suspects.push_back(
        {each.node, got ? getError(*got, wanted.get()) : INFINITY});
  }
  sort(suspects, [](const Suspect &lhs, const Suspect &rhs) {
    return std::tie(rhs.error, lhs.node) < std::tie(lhs.error, rhs.node);
  });
  return suspects;
}

/// What is left of the error with the first `count` suspects wide, up to a
/// factor. Roundings are independent, so their squares add.
static double estimate(ArrayRef<Suspect> suspects, size_t count) {
  double sum = 0;
  for (const Suspect &suspect : suspects.drop_front(count))
    sum += suspect.error * suspect.error;
  return std::sqrt(sum);
}

Expected<Trial> Calibrator::search(const Trial &start) {
  Expected<std::vector<Suspect>> suspects = rank(start);
  if (!suspects)
    return suspects.takeError();
  int firstBuild = factory.countBuilds();
  auto countTries = [&] { return factory.countBuilds() - firstBuild; };

  // Keeping the first `tooFew` suspects wide misses the budget. Keeping the
  // first `enough` meets it, and `best` is that trial.
  size_t tooFew = 0, enough = suspects->size() + 1, count = 0;
  std::optional<Trial> best;
  double lastError = start.error;
  while (tooFew + 1 < enough && (!best || countTries() < maxSearchBuilds)) {
    double factor = lastError / estimate(*suspects, count);
    if (!std::isnormal(factor))
      factor = 1;
    // The first three tries follow the estimates, and later ones bisect.
    count = countTries() < 3 ? tooFew + 1 : (tooFew + enough) / 2;
    while (countTries() < 3 && count + 1 < enough &&
           factor * estimate(*suspects, count) > budget)
      ++count;

    std::vector<WideNode> wideNodes = start.wideNodes;
    for (const Suspect &suspect : ArrayRef(*suspects).take_front(count))
      wideNodes.push_back(
          {suspect.node, "error",
           formatv("in {0}, it alone makes an error of {1:e2}",
                   start.lowNodes.lookup(suspect.node), suspect.error)});
    Expected<Trial> trial = measure(std::move(wideNodes), start.worstSample);
    if (!trial)
      return trial;
    lastError = trial->error;
    (lastError <= budget ? enough : tooFew) = count;
    if (lastError <= budget)
      best = std::move(*trial);
  }
  if (!best)
    return makeError(formatv(
        "--max-error {0:e2} cannot be met: with every node wide, this build "
        "still errs by {1:e2} from the plain one; allow at least that",
        budget, lastError));
  return prune(std::move(*best), start.wideNodes.size(),
               firstBuild + maxSearchBuilds);
}

/// The ranking rounds every value, where a real kernel rounds only those that
/// it stores. So a short list may hold a node that does no harm.
Expected<Trial> Calibrator::prune(Trial best, size_t settled, int buildLimit) {
  // The search has shown that the last one is needed.
  size_t doubtful = best.wideNodes.size() - settled - 1;
  if (factory.countBuilds() + static_cast<int>(doubtful) > buildLimit)
    return best;
  while (doubtful-- > 0) {
    std::vector<WideNode> fewer = best.wideNodes;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(settled + doubtful));
    Expected<Trial> trial = measure(std::move(fewer), best.worstSample);
    if (!trial)
      return trial;
    if (trial->error <= budget)
      best = std::move(*trial);
  }
  return best;
}

Expected<Trial> Calibrator::run() {
  // This comes first, so that a target that cannot run here is refused at once.
  std::optional<Build> first;
  if (Error error = factory.build(request).moveInto(first))
    return error;
  if (Error error = recordRanges())
    return error;
  Trial trial;
  if (Error error = measure(*first).moveInto(trial))
    return error;
  first.reset();
  for (bool sparesFollowers : {true, false}) {
    std::vector<WideNode> wideNodes = addOutOfRange(trial, sparesFollowers);
    if (wideNodes.size() > trial.wideNodes.size())
      if (Error error = measure(std::move(wideNodes)).moveInto(trial))
        return error;
  }
  if (trial.error <= budget)
    return trial;
  // Only a build that rounds just as the reference does could meet a smaller
  // budget, and it would be no nearer to the true result.
  constexpr double resolution = std::numeric_limits<float>::epsilon();
  if (budget < resolution)
    return makeError(formatv(
        "--max-error {0:e2} cannot be met: float32 itself rounds by up to "
        "{1:e2}, and mixed precision errs by {2:e2}; allow more",
        budget, resolution, trial.error));
  return search(trial);
}

static std::string describe(const Trial &trial, double budget, size_t samples,
                            int builds) {
  std::string text = formatv(
      "calibration: error {0:e2}, within {1:e2}, on {2} sample{3}, in {4} "
      "compiles\nnodes in low precision: {5}; kept wide: {6}\n",
      trial.error, budget, samples, samples == 1 ? "" : "s", builds,
      trial.lowNodes.size(), trial.wideNodes.size());
  for (const WideNode &node : trial.wideNodes)
    text +=
        "  " + runtime::escapeControls(node.name + ": " + node.reason) + "\n";
  return text;
}

Expected<Calibration> calibrate(const Module &module,
                                const PipelineRequest &request,
                                const StringList &samples, double maxError,
                                Runner &runner) {
  Expected<Pipeline> steps =
      selectPipeline(module.getRegistry(), module.getOp(), request);
  if (!steps)
    return steps.takeError();
  MixedPrecision mixed = findMixedPrecision(*steps);
  if (!mixed.enabled)
    return makeError("there is nothing to calibrate while " +
                     mixedPrecisionPassName + " is disabled");

  Expected<BuildFactory> factory =
      BuildFactory::create(module, request, runner);
  if (!factory)
    return factory.takeError();
  Expected<Trial> trial =
      Calibrator(*factory, request.precision, samples, maxError).run();
  if (!trial)
    return trial.takeError();
  // The search takes a cancelled run for a wrong result, so its choice is void.
  if (module.getRegistry().isCancelled())
    return makeError("the compile was cancelled");
  return Calibration{
      {mixed, request.precision.keep, trial->wideNodes, maxError, trial->error},
      describe(*trial, maxError, samples.size(), factory->countBuilds())};
}

} // namespace rabbet::measure
