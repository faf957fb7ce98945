#include "rabbet/Runtime/FileUses.h"

#include "rabbet/Base/Text.h"

#include <array>
#include <climits>
#include <map>
#include <tuple>

#include <sys/stat.h>
#include <unistd.h>

namespace rabbet::runtime {
namespace {

/// A file's device and inode; or its folder's and its name, if it is yet to be
/// made.
using FileId = std::tuple<dev_t, ino_t, std::string>;

std::optional<FileId> identifyExisting(const std::string &path) {
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode))
    return std::nullopt;
  return FileId(info.st_dev, info.st_ino, "");
}

std::string getFolder(const std::string &path) {
  return path.substr(0, path.rfind('/') + 1);
}

/// A link may lead to a file that another output is about to make.
std::string followDanglingLinks(std::string path) {
  // Links can form a circle. Linux gives up after as many.
  constexpr int maxLinks = 40;
  std::array<char, PATH_MAX> target;
  for (int count = 0; count < maxLinks; ++count) {
    ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length <= 0)
      break;
    path = concat(target[0] == '/' ? "" : getFolder(path),
                  std::string_view(target.data(), length));
  }
  return path;
}

std::optional<FileId> identifyOutput(const std::string &path) {
  struct stat info = {};
  if (path.empty() || stat(path.c_str(), &info) == 0)
    return identifyExisting(path);
  std::string target = followDanglingLinks(path), folder = getFolder(target);
  if (stat((folder + ".").c_str(), &info) != 0)
    return std::nullopt;
  return FileId(info.st_dev, info.st_ino, target.substr(folder.size()));
}

} // namespace

Status FileUses::check() const {
  std::map<FileId, Read> taken;
  for (const Read &read : reads)
    if (std::optional<FileId> id = identifyExisting(read.path))
      taken.emplace(*id, read);

  for (const auto &[flag, what, path] : writes) {
    std::optional<FileId> id = identifyOutput(path);
    if (!id)
      continue;
    if (auto [other, isFree] = taken.emplace(*id, Read{what, path}); !isFree)
      return {ErrorCode::InvalidArgument,
              concat(flag, " '", path, "' would overwrite ", other->second.what,
                     " '", other->second.path, "'; give it a file of its own")};
  }
  return {};
}

} // namespace rabbet::runtime
