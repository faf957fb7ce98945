#include "rabbet/Base/FileFormats.h"

#include "rabbet/Base/Protobuf.h"
#include "rabbet/Base/Text.h"

using namespace std::string_view_literals;

namespace rabbet::runtime {
namespace {

struct Signature {
  size_t offset;
  std::string_view magic;
  FileFormat format;

  /// Also has to be near the start.
  std::string_view marker = {};
};

constexpr FileFormat pyTorch = {"a PyTorch checkpoint",
                                "export one with torch.onnx.export"};
constexpr FileFormat pickle = {"a pickle or a PyTorch checkpoint",
                               pyTorch.advice};
constexpr FileFormat webPage = {
    "a web page", "download the file itself, not the page that shows it", true};
constexpr std::string_view giveAsInput = "give arrays to `rabbet run` with -i";
constexpr std::string_view exportAgain =
    "export the model to ONNX from the framework that made it";

/// The first that matches counts.
constexpr Signature signatures[] = {
    {0,
     "version https://git-lfs",
     {"a Git LFS pointer", "fetch the real file with `git lfs pull`", true}},
    {0,
     "/annex/objects/",
     {"a git-annex pointer", "fetch the real file with `git annex get`", true}},
    {0, "<!DOCTYPE html", webPage},
    {0, "<!doctype html", webPage},
    {0, "<html", webPage},
    {0, "<?xml", {"an OpenVINO model", exportAgain}, "<net "},
    {0, "PK\3\4", pyTorch, "/data.pkl"},
    {0, "PK\3\4", {"a TorchScript file", pyTorch.advice}, "/data/0"},
    {0, "PK\3\4", {"a NumPy archive", giveAsInput}, ".npy"},
    {0,
     "PK\3\4",
     {"a zip archive or a PyTorch checkpoint",
      "unpack it, or export a model with torch.onnx.export"}},
    {0, "\x93NUMPY", {"a NumPy array", giveAsInput}},
    {0, "\x1f\x8b\x08", {"a gzip archive", "unpack it first"}},
    {257, "ustar", {"a tar archive", "unpack it first"}},
    {0, "\x89HDF", {"an HDF5 or Keras file", "convert it with tf2onnx"}},
    {0, "GGUF", {"a GGUF file", exportAgain}},
    {4, "TFL3", {"a TFLite model", "convert it with tf2onnx"}},
    {4,
     "ORTM",
     {"an ONNX Runtime .ort file", "use the .onnx file that it was made from"}},
    {4,
     "\0\0\0\0{\""sv,
     {"a safetensors file, which has only weights", exportAgain}},
    {0, "\x80\2", pickle},
    {0, "\x80\3", pickle},
    {0, "\x80\4", pickle},
    {0, "\x80\5", pickle},
};

} // namespace

std::optional<FileFormat> identifyFormat(std::span<const char> bytes) {
  constexpr size_t headBytes = 512;
  auto head = std::string_view(bytes.data(), bytes.size()).substr(0, headBytes);
  for (const auto &[offset, magic, format, marker] : signatures)
    if (offset <= head.size() && head.substr(offset).starts_with(magic) &&
        head.find(marker) != std::string_view::npos)
      return format;
  return std::nullopt;
}

bool looksLikeOnnxTensor(std::span<const char> bytes) {
  constexpr uint64_t dims = 1, dataType = 2;
  // Writers go by the fields' numbers, so only the sizes precede the type.
  WireReader fields({bytes.data(), bytes.size()});
  std::optional<WireField> field = fields.nextField();
  while (field && field->number == dims)
    field = fields.nextField();
  return field && field->number == dataType && field->type == WireType::Varint;
}

std::string describeWrongFormat(std::span<const char> bytes,
                                std::string_view wanted,
                                std::string_view advice) {
  std::optional<FileFormat> format = identifyFormat(bytes);
  if (!format)
    return concat("is not ", wanted, "; ", advice);
  return concat("is ", format->name, ", not ", wanted, "; ",
                format->isStandIn ? format->advice : advice);
}

} // namespace rabbet::runtime
