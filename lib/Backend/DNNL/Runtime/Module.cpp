// The runtime module of the dnnl target.

#include "PlanBuilder.h"

#include <algorithm>
#include <chrono>
#include <list>

namespace rabbet::onednn {
namespace {

Region readRegion(const rabbet_blob &blob) {
  const char *start = static_cast<const char *>(blob.data);
  std::string_view rest(start, blob.bytes);
  Region region;
  Decoding outcome = decodeBlob(rest, programVersion, region.program);
  if (outcome == Decoding::OtherVersion)
    throw std::runtime_error("the model is from another version of Rabbet; "
                             "compile it again");
  if (outcome == Decoding::CutShort)
    throw std::runtime_error("a region's description is cut short");
  region.data = start + alignData(blob.bytes - rest.size());
  return region;
}

struct Model {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  std::vector<Region> regions;
  WeightCache weights;
};

class Session {
public:
  explicit Session(Model &model)
      : model(model), stream(model.engine), plans(model.regions.size()) {}

  void run(rabbet_context &context, const rabbet_call &call);

private:
  /// Per region. Sizes that come back after more than this many others cost a
  /// new plan, but oneDNN keeps their kernels and the model its weights.
  static constexpr size_t maxPlans = 8;

  struct PlanKey {
    Dims symbols;
    int threads;
    bool exact;
    bool operator==(const PlanKey &) const = default;
  };
  /// The most recently used comes first.
  using Plans = std::list<std::pair<PlanKey, ExecutionPlan>>;

  ExecutionPlan &getPlan(rabbet_context &context, size_t region,
                         const PlanKey &key);
  char *reserveArena(size_t bytes);

  Model &model;
  dnnl::stream stream;
  std::vector<Plans> plans;
  dnnl::memory arena;
  size_t arenaBytes = 0;
};

Dims getSymbols(const Program &program, const rabbet_call &call) {
  std::span names(call.symbol_names, call.symbol_count);
  Dims values;
  for (const std::string &symbol : program.symbols) {
    auto name = std::find(names.begin(), names.end(), symbol);
    if (name == names.end())
      throw std::runtime_error("the size '" + symbol + "' has no value");
    values.push_back(call.symbol_values[name - names.begin()]);
  }
  return values;
}

ExecutionPlan &Session::getPlan(rabbet_context &context, size_t region,
                                const PlanKey &key) {
  Plans &recent = plans[region];
  auto found = std::ranges::find(recent, key, &Plans::value_type::first);
  if (found != recent.end()) {
    recent.splice(recent.begin(), recent, found);
    return found->second;
  }

  auto start = std::chrono::steady_clock::now();
  PlanBuilder builder(model.engine, model.weights, model.regions[region],
                      key.symbols, key.exact);
  recent.emplace_front(key, builder.build());
  if (recent.size() > maxPlans)
    recent.pop_back();
  std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (context.profiling)
    context.report_time(&context, "planning", time.count());
  return recent.front().second;
}

char *Session::reserveArena(size_t bytes) {
  if (!arena || bytes > arenaBytes) {
    arena = {};
    Desc desc({int64_t(bytes)}, dnnl::memory::data_type::u8, Dims{1});
    arena = dnnl::memory(desc, model.engine);
    arenaBytes = bytes;
  }
  return static_cast<char *>(arena.get_data_handle());
}

void Session::run(rabbet_context &context, const rabbet_call &call) {
  Team team(context);
  Dims symbols = getSymbols(model.regions[call.region].program, call);
  auto runPlan = [&](bool exact) {
    ExecutionPlan &plan =
        getPlan(context, call.region, {symbols, team.getSize(), exact});
    return plan.run(context, call, reserveArena(plan.arenaBytes), stream, team);
  };
  // No plan writes to the inputs, so the region can start over.
  if (!Team::noticesLostNaNs || !runPlan(/*exact=*/false))
    runPlan(/*exact=*/true);
}

template <typename Function>
rabbet_status reportExceptions(rabbet_context *context, Function function) {
  try {
    function();
    return RABBET_OK;
  } catch (const std::bad_alloc &) {
    return context->fail(context, RABBET_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception &error) {
    auto *fromLibrary = dynamic_cast<const dnnl::error *>(&error);
    bool outOfMemory = fromLibrary && fromLibrary->status == dnnl_out_of_memory;
    return context->fail(context,
                         outOfMemory ? RABBET_OUT_OF_MEMORY : RABBET_RUN_FAILED,
                         error.what());
  }
}

rabbet_status loadModel(rabbet_context *context, const rabbet_blob *blobs,
                        size_t count, void **result) {
  return reportExceptions(context, [&] {
    auto model = std::make_unique<Model>();
    for (const rabbet_blob &blob : std::span(blobs, count))
      model->regions.push_back(readRegion(blob));
    *result = model.release();
  });
}

rabbet_status createSession(rabbet_context *context, void *model,
                            void **result) {
  return reportExceptions(
      context, [&] { *result = new Session(*static_cast<Model *>(model)); });
}

rabbet_status run(rabbet_context *context, const rabbet_call *call) {
  return reportExceptions(context, [&] {
    static_cast<Session *>(call->session)->run(*context, *call);
  });
}

} // namespace
} // namespace rabbet::onednn

const rabbet_module *rabbet_get_module() {
  using namespace rabbet::onednn;
  static const rabbet_module module = {
      .version = RABBET_MODULE_VERSION,
      .load_model = loadModel,
      .unload_model = [](void *model) { delete static_cast<Model *>(model); },
      .create_session = createSession,
      .destroy_session =
          [](void *session) { delete static_cast<Session *>(session); },
      .run = run,
      .device = nullptr};
  return &module;
}
