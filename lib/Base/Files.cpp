#include "rabbet/Base/Files.h"

#include "rabbet/Base/Descriptor.h"
#include "rabbet/Base/System.h"
#include "rabbet/Base/Text.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <vector>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace rabbet::runtime {
namespace {

Status fileError(std::string_view verb, const std::string &path, int error) {
  return {ErrorCode::File,
          concat("cannot ", verb, " '", path, "': ", describeError(error))};
}

Status outOfMemory(size_t bytes) {
  return {ErrorCode::OutOfMemory,
          concat("cannot allocate ", formatBytes(bytes), " to read into")};
}

Result<FileContents> readToEnd(Descriptor &file, const std::string &path) {
  Buffer buffer;
  size_t length = 0;
  for (;;) {
    if (length == buffer.size()) {
      size_t capacity = std::max<size_t>(2 * length, 1 << 16);
      Buffer larger = Buffer::allocate(capacity);
      if (!larger)
        return outOfMemory(capacity);
      std::ranges::copy(buffer.bytes(), larger.data());
      buffer = std::move(larger);
    }
    ssize_t count =
        read(file.get(), buffer.data() + length, buffer.size() - length);
    if (count == 0)
      return FileContents::copy(buffer.bytes().first(length));
    if (count > 0)
      length += count;
    else if (errno != EINTR)
      return fileError("read", path, errno);
  }
}

/// Returns an `errno` value, or zero. Whole aligned blocks let the page cache
/// keep the file in huge pages, which whoever maps it then gets for free.
int writeBlocks(Descriptor &file,
                const std::function<void(const ByteSink &)> &produce) {
  std::vector<char> block;
  int error = 0;
  auto flush = [&] {
    error = file.write(block);
    block.clear();
  };
  produce([&](std::span<const char> bytes) {
    while (!bytes.empty() && !error) {
      std::span<const char> part =
          bytes.first(std::min(bytes.size(), hugePageBytes - block.size()));
      block.insert(block.end(), part.begin(), part.end());
      bytes = bytes.subspan(part.size());
      if (block.size() == hugePageBytes)
        flush();
    }
  });
  if (!error)
    flush();
  return error;
}

/// Replacing a symbolic link would leave the file that it names unchanged.
std::string followLinks(const std::string &path) {
  std::array<char, PATH_MAX> resolved;
  return realpath(path.c_str(), resolved.data()) ? resolved.data() : path;
}

/// Calls `create` with unused names in `folder` until it does not fail with
/// EEXIST. Returns the name, or nothing with `errno` set.
std::string createTemporary(const std::string &folder,
                            const std::function<bool(const char *)> &create) {
  static std::atomic<unsigned> counter;
  for (;;) {
    std::string name = concat(folder, ".rabbet-", getpid(), "-", counter++);
    if (create(name.c_str()))
      return name;
    if (errno != EEXIST)
      return "";
  }
}

/// Returns an `errno` value, or zero.
int replaceFile(const std::string &path, std::optional<mode_t> mode,
                const std::function<void(const ByteSink &)> &produce) {
  std::string folder = path.substr(0, path.rfind('/') + 1);

  // A file without a name leaves nothing behind if the process is killed. Not
  // every file system has them.
  std::string temporary;
  Descriptor file(
      open((folder + ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (!file || access(file.getPath().c_str(), F_OK) != 0) {
    temporary = createTemporary(folder, [&](const char *name) {
      file.reset(open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
      return static_cast<bool>(file);
    });
    if (temporary.empty())
      return errno;
  }
  if (mode)
    fchmod(file.get(), *mode);

  int error = writeBlocks(file, produce);
  if (!error && temporary.empty()) {
    std::string unnamed = file.getPath();
    temporary = createTemporary(folder, [&](const char *name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name,
                    AT_SYMLINK_FOLLOW) == 0;
    });
    if (temporary.empty())
      error = errno;
  }
  // A network file system reports a full disk only on closing.
  if (!error && (close(file.release()) != 0 ||
                 std::rename(temporary.c_str(), path.c_str()) != 0))
    error = errno;
  if (error && !temporary.empty())
    unlink(temporary.c_str());
  return error;
}

} // namespace

Result<FileContents> FileContents::open(const std::string &path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info = {};
  if (!file || fstat(file.get(), &info) != 0)
    return fileError("read", path, errno);
  if (!S_ISREG(info.st_mode) || info.st_size == 0)
    return readToEnd(file, path);

  size_t size = info.st_size;
  void *memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (memory == MAP_FAILED)
    return fileError("map", path, errno);
  // What is not cached yet is then read into huge pages, where there are any.
  madvise(memory, size, MADV_HUGEPAGE);
  std::shared_ptr<void> owner(memory,
                              [size](void *start) { munmap(start, size); });
  return FileContents(std::move(owner), {static_cast<char *>(memory), size});
}

Result<FileContents> FileContents::copy(std::span<const char> bytes) {
  auto buffer = std::make_shared<Buffer>(
      Buffer::allocate(bytes.size(), Buffer::Pages::Huge));
  if (!*buffer)
    return outOfMemory(bytes.size());
  std::ranges::copy(bytes, buffer->data());
  return FileContents(buffer, buffer->bytes());
}

Status writeFile(const std::string &path,
                 const std::function<void(const ByteSink &)> &produce) {
  struct stat info = {};
  int error = 0;
  if (stat(path.c_str(), &info) != 0) {
    error = replaceFile(path, std::nullopt, produce);
  } else if (S_ISREG(info.st_mode)) {
    error = replaceFile(followLinks(path), info.st_mode & 0777, produce);
  } else {
    // A device or a pipe must not be replaced by a file.
    Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    error = file ? writeBlocks(file, produce) : errno;
  }
  return error ? fileError("write", path, error) : Status{};
}

Status writeFile(const std::string &path, std::span<const char> bytes) {
  return writeFile(path, [&](const ByteSink &sink) { sink(bytes); });
}

} // namespace rabbet::runtime
