#include "InProcess.h"

#include "rabbet/Support/Errors.h"

using namespace llvm;

Expected<std::unique_ptr<rabbet::runtime::Session>>
rabbet::startSession(const CompiledModel &compiled,
                     const runtime::SessionOptions &options,
                     const Refusal &refusal) {
  if (runtime::Status status =
          runtime::checkRunsHere(compiled.getDescription(), "the model");
      !status.ok())
    return makeError(refusal.purpose + ", and its target cannot run here (" +
                     StringRef(status.message).split("; ").first + "). " +
                     refusal.advice);
  Expected<std::string> bytes = compiled.serialize();
  if (!bytes)
    return bytes.takeError();
  auto contents = runtime::FileContents::copy(*bytes);
  if (!contents.ok())
    return makeError(contents.status().message);
  auto model = runtime::Model::load(std::move(*contents), "the model");
  if (!model.ok())
    return makeError(model.status().message);
  auto session = std::make_unique<runtime::Session>(*model, options);
  session->setInterruptCheck({[&registry = compiled.getModule().getRegistry()] {
    return registry.isCancelled();
  }});
  if (runtime::Status status = session->startDevices(); !status.ok())
    return makeError(refusal.purpose +
                     ", and its device cannot run it here: " + status.message);
  return session;
}
