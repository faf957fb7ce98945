#include "Fixtures.h"
#include "rabbet-c/runtime.h"

#include <array>
#include <thread>

namespace rabbet::runtime {
namespace {

using Floats = std::vector<float>;

Floats toFloats(const void *data, int64_t count) {
  const auto *first = static_cast<const float *>(data);
  return {first, first + count};
}

/// Valid inputs, for a test to spoil.
struct Feed {
  Floats x = {1, 2, 3, 4};
  std::vector<int64_t> ids = {3, 0};
  std::array<int64_t, 2> xSizes = {2, 2};
  std::array<int64_t, 1> idsSizes = {2};
  std::array<int64_t, 2> padSizes = {1, 0};
  std::vector<NamedTensor> tensors = {
      {"x", {DType::Float32, xSizes, x.data()}},
      {"ids", {DType::Int64, idsSizes, ids.data()}},
      {"pad", {DType::Bool, padSizes, nullptr}}};
  Floats expected = {42, 41, 14, 13};
};

class SessionTest : public testing::Test {
protected:
  static Floats getY(const Session &from) {
    Result<TensorView> y = from.getOutput(0);
    return y.ok() ? toFloats(y->data, y->sizes[0] * y->sizes[1]) : Floats();
  }

  /// The run must fail, and the next one must work.
  void expectRefusal(ErrorCode code, std::string_view message) {
    EXPECT_TRUE(failsWith(session.run(feed.tensors), code, message));
    EXPECT_FALSE(session.getOutput(0).ok());
    Feed valid;
    EXPECT_TRUE(succeeds(session.run(valid.tensors)));
    EXPECT_EQ(getY(session), valid.expected);
  }

  void expectRefusal(std::string_view message) {
    expectRefusal(ErrorCode::InvalidArgument, message);
  }

  std::shared_ptr<const Model> model = *loadBytes(serialize(makeContents()));
  Session session{model, {.threads = 2}};
  Feed feed;
};

TEST_F(SessionTest, TakesInputsInAnyOrder) {
  std::swap(feed.tensors[0], feed.tensors[2]);
  ASSERT_TRUE(succeeds(session.run(feed.tensors)));
  EXPECT_EQ(getY(session), feed.expected);
}

TEST_F(SessionTest, TakesSizesOfZero) {
  feed.xSizes[0] = feed.idsSizes[0] = 0;
  ASSERT_TRUE(succeeds(session.run(feed.tensors)));
  EXPECT_EQ(formatSizes(session.getOutput(0)->sizes), "[0, 2]");
}

TEST_F(SessionTest, RefusesWrongNames) {
  feed.tensors[0].name = "X";
  expectRefusal("the model has no input 'X'; it takes 'x', 'ids', 'pad'");
  feed.tensors[0] = feed.tensors[1];
  expectRefusal("input 'ids' is given twice");
  feed.tensors.erase(feed.tensors.begin());
  expectRefusal("input 'x' is missing");
}

TEST_F(SessionTest, RefusesAWrongType) {
  feed.tensors[1].tensor.dtype = DType::Int32;
  expectRefusal("input 'ids' is int32, but the model takes int64");
}

TEST_F(SessionTest, RefusesWrongShapes) {
  feed.xSizes = {2, 3};
  expectRefusal("input 'x' has shape [2, 3], but the model takes [n, 2]");
  feed.xSizes = {-1, 2};
  expectRefusal("has shape [-1, 2]");
  feed.xSizes = {INT64_MAX, 2};
  expectRefusal("too large");
  feed.tensors[0].tensor.sizes = feed.idsSizes;
  expectRefusal("has shape [2]");
}

TEST_F(SessionTest, RefusesBadPointers) {
  feed.tensors[0].tensor.data = nullptr;
  expectRefusal("input 'x' has no data");
  feed.tensors[0].tensor.data = reinterpret_cast<char *>(feed.x.data()) + 1;
  expectRefusal("input 'x' is not aligned to 4 bytes");
}

TEST_F(SessionTest, NamesBothSidesOfADisagreement) {
  feed.idsSizes = {1};
  expectRefusal("the inputs disagree on 'n': it is 2 in 'x' (axis 0), but 1 "
                "in 'ids' (axis 0)");
}

TEST_F(SessionTest, ReportsTheModelsOwnFailure) {
  feed.ids[1] = 9;
  expectRefusal(ErrorCode::RunFailed, "node 'lookup': index 9 is not below 4");
}

TEST_F(SessionTest, RefusesAnOutputTooLargeToAllocate) {
  feed.padSizes[0] = int64_t{1} << 45;
  expectRefusal(ErrorCode::OutOfMemory,
                "cannot allocate 32.0 TiB for output 'filler'");
}

TEST_F(SessionTest, TakesItsOwnOutputAsAnInput) {
  feed.ids[0] = 0;
  for (int step = 0; step < 3; ++step) {
    ASSERT_TRUE(succeeds(session.run(feed.tensors)));
    feed.tensors[0].tensor = *session.getOutput(0);
  }
  EXPECT_EQ(getY(session), (Floats{32, 31, 34, 33}));
}

TEST_F(SessionTest, HandsOverAnOutput) {
  ASSERT_TRUE(succeeds(session.run(feed.tensors)));
  Buffer taken = session.takeOutput(0);
  feed.x[0] = 100;
  ASSERT_TRUE(succeeds(session.run(feed.tensors)));
  EXPECT_EQ(toFloats(taken.data(), 4), feed.expected);
}

TEST_F(SessionTest, ChecksTheCallersBuffers) {
  Floats y(4);
  auto *memory = reinterpret_cast<char *>(y.data());
  EXPECT_FALSE(session.setOutputBuffer(2, {memory, 16}).ok());
  EXPECT_FALSE(session.setOutputBuffer(0, {memory + 1, 15}).ok());

  auto runWith = [&](size_t index, std::span<char> buffer) {
    EXPECT_TRUE(succeeds(session.setOutputBuffer(index, buffer)));
    return session.run(feed.tensors).message;
  };
  EXPECT_EQ(runWith(0, {memory, 15}),
            "output 'y' of shape [2, 2] needs 16 bytes, but its buffer has 15");
  EXPECT_EQ(runWith(0, {reinterpret_cast<char *>(feed.x.data()), 16}),
            "input 'x' lies in the buffer of output 'y'; give each its own "
            "memory");
  EXPECT_EQ(runWith(0, {memory, 16}), "");
  EXPECT_EQ(y, feed.expected);
  EXPECT_EQ(runWith(1, {memory + 15, 1}),
            "the buffers of outputs 'y' and 'filler' overlap");
  EXPECT_EQ(runWith(1, {}), "");
}

TEST_F(SessionTest, ProfilesOnlyWhenAsked) {
  std::vector<StepProfile> profile;
  ASSERT_TRUE(succeeds(session.run(feed.tensors, profile)));
  ASSERT_TRUE(succeeds(session.run(feed.tensors)));
  ASSERT_TRUE(succeeds(session.run(feed.tensors, profile)));
  ASSERT_EQ(profile.size(), 2U);
  EXPECT_EQ(profile[1].calls, 2);
  EXPECT_EQ(profile[1].flops, 8);
  EXPECT_GT(profile[1].seconds, 0);
}

TEST_F(SessionTest, SessionsShareAModel) {
  std::atomic<int> right = 0;
  std::vector<std::thread> threads;
  for (int index = 0; index < 8; ++index)
    threads.emplace_back([&, index] {
      Session own(model, {.threads = 2});
      Feed mine;
      mine.x[0] += index;
      mine.expected[1] += index;
      for (int run = 0; run < 1250; ++run)
        right += own.run(mine.tensors).ok() && getY(own) == mine.expected;
    });
  for (std::thread &thread : threads)
    thread.join();
  EXPECT_EQ(right, 10000);
}

TEST(CApi, RunsAModelThatHasBeenFreed) {
  std::string bytes = serialize(makeContents());
  rabbet_model *model = nullptr;
  ASSERT_EQ(rabbet_model_load_memory(bytes.data(), bytes.size(), &model),
            RABBET_OK);
  bytes.assign(bytes.size(), '\0');
  EXPECT_EQ(rabbet_model_description(model),
            toJson(makeContents().description));
  size_t count = 0;
  const rabbet_tensor *inputs = rabbet_model_inputs(model, &count);
  ASSERT_EQ(count, 3U);
  EXPECT_STREQ(inputs[0].name, "x");
  EXPECT_EQ(formatSizes({inputs[0].sizes, inputs[0].rank}), "[-1, 2]");
  EXPECT_EQ(rabbet_model_outputs(model, &count)[1].dtype, RABBET_UINT8);

  rabbet_session *session = nullptr;
  ASSERT_EQ(rabbet_session_create(model, nullptr, &session), RABBET_OK);
  rabbet_model_free(model);

  Feed feed;
  rabbet_tensor given[] = {
      {nullptr, RABBET_FLOAT32, 2, feed.xSizes.data(), feed.x.data()},
      {"pad", RABBET_BOOL, 2, feed.padSizes.data(), nullptr},
      {"ids", RABBET_INT64, 1, feed.idsSizes.data(), feed.ids.data()}};
  EXPECT_EQ(rabbet_session_run(session, given, 2), RABBET_INVALID_ARGUMENT);
  EXPECT_TRUE(std::string(rabbet_last_error()).starts_with("input 'ids'"));

  Floats y(4);
  ASSERT_EQ(rabbet_session_set_output(session, 0, y.data(), 16), RABBET_OK);
  ASSERT_EQ(rabbet_session_run(session, given, 3), RABBET_OK);
  rabbet_tensor output;
  ASSERT_EQ(rabbet_session_output(session, 0, &output), RABBET_OK);
  EXPECT_STREQ(output.name, "y");
  EXPECT_EQ(output.data, y.data());
  EXPECT_EQ(y, feed.expected);
  EXPECT_EQ(rabbet_session_output(session, 2, &output),
            RABBET_INVALID_ARGUMENT);
  rabbet_session_free(session);
}

TEST(CApi, ReportsMissingFilesAndNullPointers) {
  rabbet_model *model = nullptr;
  rabbet_session *session = nullptr;
  EXPECT_EQ(rabbet_model_load((Folder() / "none.rbt").c_str(), &model),
            RABBET_FILE_ERROR);
  EXPECT_EQ(rabbet_model_load(nullptr, &model), RABBET_INVALID_ARGUMENT);
  EXPECT_EQ(rabbet_session_create(model, nullptr, &session),
            RABBET_INVALID_ARGUMENT);
  EXPECT_EQ(rabbet_session_run(session, nullptr, 0), RABBET_INVALID_ARGUMENT);
  EXPECT_STREQ(rabbet_last_error(),
               "rabbet_session_run was given a null pointer");
  rabbet_session_free(session);
  rabbet_model_free(model);
}

} // namespace
} // namespace rabbet::runtime
