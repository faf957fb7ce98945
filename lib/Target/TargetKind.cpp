#include "rabbet/Target/TargetKind.h"

#include "rabbet/Support/Errors.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace rabbet {

std::string printOptionValue(const OptionValue &value) {
  if (auto *flag = std::get_if<bool>(&value))
    return *flag ? "true" : "false";
  if (auto *number = std::get_if<int64_t>(&value))
    return std::to_string(*number);
  if (auto *list = std::get_if<StringList>(&value))
    return join(*list, ",");
  return std::get<std::string>(value);
}

Expected<OptionValue> TargetOption::parse(StringRef text) const {
  auto mismatch = [&](StringRef wanted) {
    return makeError("'" + name + "' takes " + wanted + ", not '" + text + "'");
  };
  if (std::holds_alternative<bool>(defaultValue)) {
    if (text.equals_insensitive("true") || text == "1")
      return true;
    if (text.equals_insensitive("false") || text == "0")
      return false;
    return mismatch("true or false");
  }
  if (std::holds_alternative<int64_t>(defaultValue)) {
    int64_t number;
    if (!to_integer(text, number, 10))
      return mismatch("an integer");
    return number;
  }

  bool isList = std::holds_alternative<StringList>(defaultValue);
  StringList items;
  if (!isList)
    items.push_back(text.str());
  else if (!text.empty())
    for (StringRef item : split(text, ','))
      items.push_back(item.trim().str());
  for (const std::string &item : items) {
    if (isList && item.empty())
      return mismatch("a list with one comma between items");
    if (!choices.empty() && !is_contained(choices, item))
      return makeUnknownNameError(name, item, choices);
  }
  return isList ? OptionValue(items) : OptionValue(items.front());
}

StringRef TargetOption::getTypeName() const {
  constexpr StringLiteral names[] = {"bool", "int", "string", "list"};
  return names[defaultValue.index()];
}

Expected<const TargetOption *> TargetKind::getOption(StringRef wanted) const {
  std::string dashed = wanted.str();
  llvm::replace(dashed, '_', '-');
  StringList names;
  for (const TargetOption &option : options) {
    if (option.name == dashed)
      return &option;
    names.push_back(option.name);
  }
  return makeUnknownNameError(name + " option", wanted, names);
}

} // namespace rabbet
