#include "Page.h"

#include "rabbet/Base/Text.h"

#include <nlohmann/json.hpp>

#include <filesystem>

using namespace rabbet::runtime;

namespace rabbet::cli {

/// The files of Page/, put together by CMake.
static constexpr std::string_view page =
#include "Page.inc"
    ;

/// JSON has `<` only in strings. Escaped, no name can end the script element.
static std::string escapeTags(std::string_view json) {
  std::string escaped;
  for (char letter : json)
    escaped += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  return escaped;
}

Status writePage(const std::string &path, const std::string &model,
                 const Artifact &artifact, const Report *run) {
  using Json = nlohmann::json;
  Json data = run ? Json::parse(toJson(*run)) : Json::object();
  data["title"] = std::filesystem::path(model).filename().string();
  data["description"] = Json::parse(toJson(artifact.description));
  data["code_bytes"] = artifact.code.size();
  data["weight_bytes"] = artifact.weights.size();
  std::string json = data.dump(-1, ' ', /*ensure_ascii=*/false,
                               Json::error_handler_t::replace);

  constexpr std::string_view marker = "REPORT_JSON";
  size_t place = page.find(marker);
  return writeFile(path, concat(page.substr(0, place), escapeTags(json),
                                page.substr(place + marker.size())));
}

} // namespace rabbet::cli
