#include "rabbet/Npz/Npz.h"

#include "Npy.h"
#include "Zip.h"
#include "rabbet/Base/FileFormats.h"
#include "rabbet/Base/Text.h"
#include "rabbet/Npz/OnnxTensor.h"

#include <set>

#include <sys/stat.h>

using namespace rabbet::runtime;

namespace rabbet::npz {
namespace {

constexpr std::string_view suffix = ".npy";

Status about(std::string_view subject, const Status &status) {
  return {status.code, concat(subject, " ", status.message)};
}

Status refuseFormat(std::span<const char> bytes, const std::string &name) {
  return {ErrorCode::InvalidArgument,
          concat(name, " ",
                 describeWrongFormat(bytes, "an .npz, .npy or ONNX .pb file",
                                     "save the arrays with np.savez"))};
}

Result<Array> parseMember(const ZipMember &member) {
  Buffer storage;
  Result<std::span<const char>> bytes = extract(member, storage);
  return bytes.ok() ? parseNpy(*bytes) : bytes.status();
}

Result<std::vector<Array>> parseArchive(std::span<const char> bytes,
                                        const std::string &name) {
  Result<std::vector<ZipMember>> members = listZip(bytes);
  if (!members.ok())
    return about(name, members.status());
  for (const ZipMember &member : *members)
    if (member.name.ends_with("/data.pkl"))
      return refuseFormat(bytes, name);

  std::vector<Array> arrays;
  for (const ZipMember &member : *members) {
    std::string key = member.name;
    if (key.ends_with(suffix))
      key.resize(key.size() - suffix.size());
    Result<Array> array = parseMember(member);
    if (!array.ok())
      return about(concat("'", key, "' in ", name), array.status());
    array->name = std::move(key);
    arrays.push_back(std::move(*array));
  }
  return arrays;
}

Result<std::vector<Array>> readFile(const std::string &path) {
  Result<FileContents> contents = FileContents::open(path);
  if (!contents.ok())
    return contents.status();
  return parse(contents->bytes(), concat("'", path, "'"));
}

std::string getTestInputPath(const std::string &folder, size_t index) {
  return concat(folder, folder.ends_with('/') ? "" : "/", "input_", index,
                ".pb");
}

bool exists(const std::string &path) {
  struct stat info = {};
  return stat(path.c_str(), &info) == 0;
}

} // namespace

Result<std::vector<Array>> parse(std::span<const char> bytes,
                                 const std::string &name) {
  if (bytes.empty())
    return Status{ErrorCode::InvalidArgument,
                  name + " is empty; save the arrays with np.savez"};
  if (looksLikeZip(bytes))
    return parseArchive(bytes, name);
  if (!looksLikeNpy(bytes) && !looksLikeOnnxTensor(bytes))
    return refuseFormat(bytes, name);

  Result<Array> array =
      looksLikeNpy(bytes) ? parseNpy(bytes) : parseOnnxTensor(bytes);
  if (!array.ok())
    return about(name, array.status());
  std::vector<Array> arrays;
  arrays.push_back(std::move(*array));
  return arrays;
}

bool isTestDataFolder(const std::string &path) {
  return !path.empty() && exists(getTestInputPath(path, 0));
}

std::vector<std::string> listFiles(const std::string &path) {
  if (path.empty() || !exists(path + "/"))
    return {path};
  std::vector<std::string> files;
  while (exists(getTestInputPath(path, files.size())))
    files.push_back(getTestInputPath(path, files.size()));
  return files;
}

Result<std::vector<Array>> read(const std::string &path) {
  std::vector<std::string> files = listFiles(path);
  if (files.empty())
    return Status{ErrorCode::InvalidArgument,
                  concat("'", path,
                         "' is a folder without input_0.pb; give an "
                         ".npz file, or one of ONNX's test_data_set folders")};

  std::vector<Array> arrays;
  for (const std::string &file : files) {
    Result<std::vector<Array>> more = readFile(file);
    if (!more.ok())
      return more;
    for (Array &array : *more)
      arrays.push_back(std::move(array));
  }
  return arrays;
}

Status write(const std::string &path, std::span<const NamedTensor> tensors) {
  std::set<std::string_view> names;
  for (const auto &[name, tensor] : tensors) {
    auto refuse = [&, &name = name](std::string_view why) {
      return Status{ErrorCode::InvalidArgument,
                    concat("cannot write '", path, "': the name '",
                           name.substr(0, 200), "' ", why)};
    };
    if (name.size() + suffix.size() > ZipWriter::maxNameBytes)
      return refuse("is too long for a key");
    if (name.find('\0') != std::string_view::npos)
      return refuse("has a null character");
    if (!names.insert(name).second)
      return refuse("is used twice");
  }

  return writeFile(path, [&](const ByteSink &sink) {
    ZipWriter zip(sink);
    for (const auto &[name, tensor] : tensors)
      zip.add(concat(name, suffix), makeNpyHeader(tensor),
              {static_cast<const char *>(tensor.data),
               getTensorBytes(tensor.dtype, tensor.sizes).value_or(0)});
    zip.finish();
  });
}

} // namespace rabbet::npz
