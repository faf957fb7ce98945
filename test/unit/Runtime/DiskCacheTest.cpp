#include "rabbet/Base/DiskCache.h"
#include "Fixtures.h"

#include <filesystem>

namespace fs = std::filesystem;

namespace rabbet::runtime {
namespace {

class Cache : public testing::Test {
protected:
  void SetUp() override {
    setenv("RABBET_CACHE_DIR", root.getPath().c_str(), 1);
  }
  void TearDown() override { unsetenv("RABBET_CACHE_DIR"); }

  static std::string name(std::string_view key, const char *suffix = ".a") {
    return DiskCache::getDigest(key) + suffix;
  }

  Folder root;
};

TEST_F(Cache, TheFirstVariableThatIsSetGivesTheFolder) {
  auto getPath = [] { return DiskCache("kind", {}).getPath("file"); };
  setenv("XDG_CACHE_HOME", "/xdg", 1);
  setenv("HOME", "/home", 1);
  EXPECT_EQ(getPath(), root / "kind/file");
  setenv("RABBET_CACHE_DIR", "", 1);
  EXPECT_EQ(getPath(), "/xdg/rabbet/kind/file");
  unsetenv("XDG_CACHE_HOME");
  EXPECT_EQ(getPath(), "/home/.cache/rabbet/kind/file");
}

TEST_F(Cache, OnlyCodeNeedsAPrivateFolder) {
  DiskCache data("kind", {}), code("kind", {.holdsCode = true});
  code.write(name("x"), std::string_view("text"));
  EXPECT_TRUE(code.read(name("x")));
  fs::permissions(root / "kind", fs::perms::group_write, fs::perm_options::add);
  EXPECT_FALSE(code.read(name("x")) || code.canWrite());
  EXPECT_TRUE(data.read(name("x")) && data.canWrite());
}

TEST_F(Cache, RemovesWholeEntriesAndNothingElse) {
  DiskCache cache("kind", {.maxBytes = 35});
  std::string tenBytes(10, '.');
  for (const std::string &file :
       {std::string("notes.a"), name("used"), name("old"), name("old", ".b")}) {
    cache.write(file, tenBytes);
    fs::last_write_time(cache.getPath(file), fs::file_time_type::clock::now() -
                                                 std::chrono::hours(1));
  }
  EXPECT_TRUE(cache.read(name("used")));
  cache.write(name("new"), tenBytes);
  EXPECT_FALSE(cache.read(name("old")) || cache.read(name("old", ".b")));
  EXPECT_TRUE(cache.read(name("used")) && cache.read(name("new")) &&
              cache.read("notes.a"));
}

} // namespace
} // namespace rabbet::runtime
