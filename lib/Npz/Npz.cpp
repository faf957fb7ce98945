#include "rabbet/Npz/Npz.h"

#include "Npy.h"
#include "Zip.h"
#include "rabbet/Runtime/Text.h"

#include <set>

using namespace rabbet::runtime;

namespace rabbet::npz {
namespace {

constexpr std::string_view suffix = ".npy";

Status about(std::string_view subject, const Status &status) {
  return {status.code, concat(subject, " ", status.message)};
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

} // namespace

Result<std::vector<Array>> parse(std::span<const char> bytes,
                                 const std::string &name) {
  if (looksLikeZip(bytes))
    return parseArchive(bytes, name);
  if (!looksLikeNpy(bytes))
    return Status{
        ErrorCode::InvalidArgument,
        concat(name,
               bytes.empty() ? " is empty" : " is not an .npz or .npy file",
               "; save the arrays with np.savez")};

  Result<Array> array = parseNpy(bytes);
  if (!array.ok())
    return about(name, array.status());
  std::vector<Array> arrays;
  arrays.push_back(std::move(*array));
  return arrays;
}

Result<std::vector<Array>> read(const std::string &path) {
  Result<FileContents> contents = FileContents::open(path);
  if (!contents.ok())
    return contents.status();
  return parse(contents->bytes(), concat("'", path, "'"));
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
