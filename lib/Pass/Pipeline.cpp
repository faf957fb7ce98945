#include "rabbet/Pass/Pipeline.h"

#include "rabbet/Support/Errors.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace rabbet {
namespace {

constexpr StringLiteral spaces = " \t\r\n";

/// Takes a group in braces or quotes off the front of `text`, and returns what
/// is inside. As in MLIR, braces nest and quotes have no escapes.
Expected<StringRef> takeGroup(StringRef &text) {
  char open = text.front();
  char close = open == '{' ? '}' : open;
  int depth = 1;
  for (size_t i = 1; i < text.size(); ++i) {
    depth += text[i] == close ? -1 : text[i] == open;
    if (depth == 0) {
      StringRef inside = text.slice(1, i);
      text = text.drop_front(i + 1);
      return inside;
    }
  }
  return makeError("missing " + Twine(close) + " in '" + text + "'");
}

/// Takes text up to a space that is in no group. If all of it is one group,
/// returns what is inside.
Expected<StringRef> takeValue(StringRef &text) {
  StringRef start = text;
  std::optional<StringRef> lastGroup;
  while (!text.empty() && !spaces.contains(text.front())) {
    if (!StringRef("{'\"").contains(text.front())) {
      text = text.drop_front();
      continue;
    }
    Expected<StringRef> group = takeGroup(text);
    if (!group)
      return group.takeError();
    lastGroup = *group;
  }
  StringRef value = start.drop_back(text.size());
  return lastGroup && lastGroup->size() + 2 == value.size() ? *lastGroup
                                                            : value;
}

class PipelineParser {
public:
  explicit PipelineParser(StringRef text) : rest(text) {}

  Expected<Pipeline> parse() {
    if (Error error = parseList())
      return error;
    if (!rest.empty())
      return expected("','");
    return std::move(pipeline);
  }

private:
  Error expected(StringRef what) {
    if (rest.empty())
      return makeError("expected " + what + " at the end");
    return makeError("expected " + what + " before '" + rest.take_front(40) +
                     "'");
  }

  bool consume(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  Error parseList() {
    rest = rest.ltrim();
    if (rest.empty() || rest.starts_with(")"))
      return Error::success();
    do {
      if (Error error = parseElement())
        return error;
    } while (consume(","));
    return Error::success();
  }

  Error parseElement() {
    rest = rest.ltrim();
    StringRef name = rest.take_while(
        [](char c) { return isAlnum(c) || StringRef("-_.").contains(c); });
    if (name.empty())
      return expected("the name of a pass");
    rest = rest.drop_front(name.size());
    if (consume("("))
      return parseNested(name);

    PipelineStep step{.pass = name.str(), .anchors = anchors};
    if (!anchors.empty() && is_contained({"builtin.module", "any"}, anchors[0]))
      step.anchors.erase(step.anchors.begin());
    if (rest.starts_with("{")) {
      Expected<StringRef> text = takeGroup(rest);
      if (!text)
        return text.takeError();
      if (Error error = parsePassOptions(*text).moveInto(step.options))
        return prefixError(name, std::move(error));
    }
    pipeline.push_back(std::move(step));
    return Error::success();
  }

  Error parseNested(StringRef anchor) {
    constexpr size_t maxDepth = 16;
    if (anchors.size() == maxDepth)
      return makeError("the pipeline is nested too deeply");
    anchors.push_back(anchor.str());
    if (Error error = parseList())
      return error;
    anchors.pop_back();
    return consume(")") ? Error::success() : expected("',' or ')'");
  }

  StringRef rest;
  std::vector<std::string> anchors;
  Pipeline pipeline;
};

std::string printStep(const PipelineStep &step) {
  std::string text = step.pass;
  if (!step.options.empty())
    text += "{" + printPassOptions(step.options) + "}";
  for (const std::string &anchor : reverse(step.anchors))
    text = anchor + "(" + text + ")";
  return text;
}

} // namespace

std::string printPassOptions(const PassOptions &options) {
  std::vector<std::string> parts;
  for (const auto &[name, value] : options) {
    bool plain =
        !value.empty() && value.find_first_of(" \t\r\n{'\"") == value.npos;
    parts.push_back(name + "=" + (plain ? value : "{" + value + "}"));
  }
  return join(parts, " ");
}

Expected<PassOptions> parsePassOptions(StringRef text) {
  PassOptions options;
  for (text = text.ltrim(); !text.empty(); text = text.ltrim()) {
    StringRef name =
        text.take_until([](char c) { return c == '=' || spaces.contains(c); });
    text = text.drop_front(name.size());
    StringRef value = "true";
    if (text.consume_front("="))
      if (Error error = takeValue(text).moveInto(value))
        return error;
    if (!options.emplace(name, value).second)
      return makeError("the option '" + name + "' is given twice");
  }
  return options;
}

std::string printPipeline(const Pipeline &pipeline) {
  return "builtin.module(" + join(map_to_vector(pipeline, printStep), ",") +
         ")";
}

Expected<Pipeline> parsePipeline(StringRef text) {
  Expected<Pipeline> pipeline = PipelineParser(text).parse();
  if (!pipeline)
    return prefixError("in the pipeline", pipeline.takeError());
  return pipeline;
}

} // namespace rabbet
