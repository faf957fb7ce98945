#include "Fixtures.h"

#include <filesystem>
#include <thread>

#include <dlfcn.h>

namespace rabbet::runtime {
namespace {

/// Each byte of the weights is a blob for ProbeModule.cpp.
class Modules : public testing::Test {
protected:
  void SetUp() override {
    auto folder = std::filesystem::path(PROBE_MODULE_PATH).parent_path();
    setenv("RABBET_MODULE_PATH", (":/absent:" + folder.string()).c_str(), 1);
  }
  void TearDown() override { unsetenv("RABBET_MODULE_PATH"); }

  static Result<std::unique_ptr<LoadedModule>> load(std::string_view orders) {
    ModuleDescription description = {"probe", "ask nicely", {}};
    for (int64_t offset = 0; offset < std::ssize(orders); ++offset)
      description.blobs.push_back({offset, 1});
    return LoadedModule::load(description, orders, "'test.rbt'");
  }

  static Status run(ModuleSession &session, Executor &executor, size_t region,
                    std::string &text, StepProfile *step = nullptr) {
    int64_t size = std::ssize(text);
    rabbet_buffer output = {text.data(), RABBET_UINT8, 1, &size};
    rabbet_call call = {};
    call.region = region;
    call.outputs = &output;
    call.output_count = 1;
    return session.run(call, executor, {{step, step ? 1U : 0U}, step});
  }

  static int count(const char *name) {
    return *static_cast<std::atomic<int> *>(
        dlsym(dlopen(PROBE_MODULE_PATH, RTLD_NOW), name));
  }
};

TEST_F(Modules, StatesAreMadeOnceAndFreed) {
  {
    auto module = load("ab");
    ASSERT_TRUE(succeeds(module.status()));
    Executor executor(2);
    ModuleSession session(**module), idle(**module);
    std::string text = "...";
    StepProfile profile;
    EXPECT_TRUE(succeeds(run(session, executor, 1, text, &profile)));
    EXPECT_EQ(text, "bbb");
    EXPECT_TRUE(succeeds(run(session, executor, 0, text, &profile)));
    EXPECT_EQ(text, "aaa");
    EXPECT_EQ(profile.parts, (PartSeconds{{"fill", 1.0}}));
    EXPECT_EQ(count("probeModels"), 1);
    EXPECT_EQ(count("probeSessions"), 1);
  }
  EXPECT_EQ(count("probeModels"), 0);
  EXPECT_EQ(count("probeSessions"), 0);
}

TEST_F(Modules, SessionsRunAtOnceAndRestedThreadsWake) {
  auto module = load("ab");
  ASSERT_TRUE(succeeds(module.status()));
  auto work = [&] {
    Executor executor(3);
    ModuleSession session(**module);
    for (size_t round = 0; round < 200; ++round) {
      std::string text(round, '.');
      EXPECT_TRUE(succeeds(run(session, executor, round % 2, text)));
      EXPECT_EQ(text, std::string(round, "ab"[round % 2]));
      executor.restThreads();
      std::this_thread::yield();
    }
  };
  std::jthread first(work), second(work);
}

TEST_F(Modules, FailuresNameTheModuleAndLeaveItUsable) {
  EXPECT_TRUE(failsWith(load("L").status(), ErrorCode::Unsupported,
                        "'test.rbt': runtime module 'probe': no such device"));
  EXPECT_EQ(count("probeModels"), 0);

  auto module = load("Ra");
  ASSERT_TRUE(succeeds(module.status()));
  Executor executor(1);
  ModuleSession session(**module);
  std::string text = ".";
  EXPECT_TRUE(failsWith(run(session, executor, 0, text), ErrorCode::OutOfMemory,
                        "runtime module 'probe': the device is full"));
  EXPECT_TRUE(succeeds(run(session, executor, 1, text)));
}

TEST_F(Modules, ALibraryThatIsNoModuleIsRefused) {
  Folder folder;
  folder.write("librabbet-module-probe.so", readFile(TEST_MODEL_PATH));
  setenv("RABBET_MODULE_PATH", folder.getPath().c_str(), 1);
  EXPECT_TRUE(failsWith(load("a").status(), ErrorCode::Unsupported,
                        "through rabbet_get_module; ask nicely"));
}

TEST_F(Modules, TheDescriptionIsChecked) {
  ArtifactContents contents = makeContents();
  for (BlobDescription blob : {BlobDescription{0, 17}, {17, 0}, {-1, 1}}) {
    contents.description.modules = {{"probe", "", {blob}}};
    EXPECT_TRUE(failsWith(loadBytes(serialize(contents)).status(),
                          ErrorCode::InvalidArtifact, "outside the weights"));
  }
  contents.description.modules = {{"../probe", "", {}}};
  EXPECT_TRUE(failsWith(serializeArtifact(contents).status(),
                        ErrorCode::InvalidArgument, "lower-case letters"));
}

} // namespace
} // namespace rabbet::runtime
