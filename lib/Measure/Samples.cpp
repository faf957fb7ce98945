#include "rabbet/Measure/Samples.h"

#include "rabbet/Support/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace rabbet::measure {

Expected<Sample> Sample::read(const std::string &path) {
  auto arrays = npz::read(path);
  if (!arrays.ok())
    return makeError(arrays.status().message);
  return Sample{path, std::move(*arrays)};
}

static bool isSample(const std::string &path) {
  // macOS leaves a "._" file beside each one that it copies.
  return !sys::path::filename(path).starts_with("._") &&
         (is_contained({".npz", ".npy", ".pb"}, sys::path::extension(path)) ||
          npz::isTestDataFolder(path));
}

Expected<std::vector<std::string>> listSamples(const std::string &path) {
  if (!sys::fs::exists(path))
    return makeError("there is no file or folder '" + path +
                     "'; give an .npz file of inputs, or a folder of them");
  if (!sys::fs::is_directory(path) || npz::isTestDataFolder(path))
    return std::vector<std::string>{path};
  std::vector<std::string> paths;
  std::error_code failure;
  for (sys::fs::directory_iterator entry(path, failure), end;
       !failure && entry != end; entry.increment(failure))
    if (isSample(entry->path()))
      paths.push_back(entry->path());
  if (failure)
    return makeError("cannot read '" + path + "': " + failure.message());
  if (paths.empty())
    return makeError("the folder '" + path +
                     "' has no .npz file; save each sample there with "
                     "numpy.savez(file, NAME=array, ...)");
  sort(paths);
  return paths;
}

} // namespace rabbet::measure
