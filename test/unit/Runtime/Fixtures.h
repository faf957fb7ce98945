// What the runtime's tests share.

#ifndef RABBET_TEST_UNIT_RUNTIME_FIXTURES_H
#define RABBET_TEST_UNIT_RUNTIME_FIXTURES_H

#include "rabbet/Runtime/Session.h"

#include <gtest/gtest.h>

namespace rabbet::runtime {

/// An artifact of TestModel.cpp, whose table is {10, 20, 30, 40}.
ArtifactContents makeContents();

std::string serialize(const ArtifactContents &contents);
Result<std::shared_ptr<const Model>> loadBytes(std::string_view bytes);
std::string readFile(const std::string &path);

testing::AssertionResult succeeds(const Status &status);
testing::AssertionResult failsWith(const Status &status, ErrorCode code,
                                   std::string_view text);

/// An empty folder, removed afterwards.
class Folder {
public:
  Folder();
  ~Folder();

  const std::string &getPath() const { return path; }
  std::string operator/(const std::string &name) const {
    return path + "/" + name;
  }

  /// Makes the folders on the way.
  void write(const std::string &name, std::string_view text) const;
  size_t countEntries() const;

private:
  std::string path;
};

} // namespace rabbet::runtime

#endif // RABBET_TEST_UNIT_RUNTIME_FIXTURES_H
