#include "rabbet/Pass/PassContext.h"

#include "rabbet/Pass/PassTable.h"
#include "rabbet/Support/Errors.h"

using namespace llvm;

namespace rabbet {

template <typename T>
static void appendNew(std::vector<T> &list, const std::vector<T> &more) {
  for (const T &item : more)
    if (!is_contained(list, item))
      list.push_back(item);
}

static std::vector<std::shared_ptr<Instrument>>
getAddedInstruments(const PassContext &outer, const PassContext &inner) {
  std::vector<std::shared_ptr<Instrument>> added;
  appendNew(added, inner.instruments);
  erase_if(added, [&](const std::shared_ptr<Instrument> &instrument) {
    return is_contained(outer.instruments, instrument);
  });
  return added;
}

PassContext PassContext::nest(const PassContext &inner) const {
  PassContext nested = *this;
  if (inner.optLevel)
    nested.optLevel = inner.optLevel;
  appendNew(nested.requiredPasses, inner.requiredPasses);
  appendNew(nested.disabledPasses, inner.disabledPasses);
  appendNew(nested.instruments, inner.instruments);
  for (const auto &[key, value] : inner.config)
    nested.config[key] = value;
  return nested;
}

Error PassContext::enter(const PassContext &outer) const {
  auto added = getAddedInstruments(outer, *this);
  for (size_t entered = 0; entered < added.size(); ++entered) {
    if (Error error = added[entered]->enter()) {
      while (entered > 0)
        error = joinErrors(std::move(error), added[--entered]->exit());
      return error;
    }
  }
  return Error::success();
}

Error PassContext::exit(const PassContext &outer) const {
  Error error = Error::success();
  for (const auto &instrument : getAddedInstruments(outer, *this))
    error = joinErrors(std::move(error), instrument->exit());
  return error;
}

Error PassContext::within(const PassContext &inner,
                          function_ref<Error(const PassContext &)> body) const {
  if (Error error = inner.enter(*this))
    return error;
  Error error = body(nest(inner));
  return joinErrors(std::move(error), inner.exit(*this));
}

Error PassContext::verify(const PassTable &passes) const {
  if (optLevel && (*optLevel < 0 || *optLevel > maxOptLevel))
    return makeError("the optimisation level is 0 to " + Twine(maxOptLevel) +
                     ", not " + Twine(*optLevel));

  std::vector<std::string> names = requiredPasses;
  append_range(names, disabledPasses);
  for (const auto &instrument : instruments)
    append_range(names, instrument->getNamedPasses());
  for (const std::string &name : names)
    if (Error error = passes.checkPass(name))
      return error;

  for (const auto &[key, value] : config) {
    auto [pass, option] = StringRef(key).split('.');
    if (option.empty())
      return makeError("the config key '" + key + "' is not PASS.OPTION");
    if (Error error = passes.checkOptions(pass, {{option.str(), value}}))
      return prefixError("config key '" + key + "'", std::move(error));
  }
  return Error::success();
}

bool PassContext::configure(PipelineStep &step) const {
  bool isConfigured = false;
  for (const auto &[key, value] : config) {
    auto [pass, option] = StringRef(key).split('.');
    if (pass == step.pass) {
      step.options[option.str()] = value;
      isConfigured = true;
    }
  }
  return isConfigured;
}

Expected<Pipeline> PassContext::select(const Pipeline &pipeline) const {
  Pipeline selected;
  for (PipelineStep step : pipeline) {
    if (is_contained(disabledPasses, step.pass)) {
      if (step.essential)
        return makeError("'" + step.pass +
                         "' cannot be disabled: lowering needs it");
      continue;
    }
    bool askedFor = configure(step) || is_contained(requiredPasses, step.pass);
    if (step.essential || askedFor ||
        step.level <= optLevel.value_or(maxOptLevel))
      selected.push_back(std::move(step));
  }
  return selected;
}

} // namespace rabbet
