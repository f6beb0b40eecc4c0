// This program also links to liblode.so and so to the machine's protobuf and Abseil, which the
// library under test must live beside.
#include <gmock/gmock.h>

#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "lode/lode.h"
#include "paddle_inference_api.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

namespace pi = paddle_infer;
using testing::ElementsAre;
using testing::HasSubstr;

auto FailsWith(const char* text) { return testing::ThrowsMessage<pi::Error>(HasSubstr(text)); }

// The model gives 2 * x, and x itself. It has an input that it does not need.
class PaddleApi : public testing::Test {
 protected:
  void SetUp() override {
    ProgramBuilder builder;
    const Var x = builder.Input("x", {-1, 1}, DType::kFloat32, /*lod_level=*/1);
    builder.Input("unused", {1}, DType::kInt64);
    const Var twice = nn::Linear(x, 1, {.weight = {"w", Initializer::Constant(2)}});
    absl::StatusOr<Program> program = builder.Build({twice, x});
    ASSERT_OK(program);
    Scope scope;
    ASSERT_OK(RunOnce(builder.startup(), scope));
    ASSERT_OK(SaveModel(folder_ / "m", *program, scope.tensors()));
    config_.SetModel(folder_.path(), "m");
    Use(pi::CreatePredictor(config_));
  }

  void Use(std::shared_ptr<pi::Predictor> predictor) {
    predictor_ = std::move(predictor);
    x_ = predictor_->GetInputHandle("x");
    twice_ = predictor_->GetOutputHandle(predictor_->GetOutputNames()[0]);
  }

  static void Fill(pi::Tensor& input, const std::vector<float>& values) {
    input.Reshape({static_cast<int>(values.size()), 1});
    input.SetLoD({{0, 1, values.size()}});
    input.CopyFromCpu(values.data());
  }

  static std::vector<float> Read(const pi::Tensor& output) {
    std::vector<float> values(output.shape()[0]);
    output.CopyToCpu(values.data());
    return values;
  }

  std::vector<float> Twice(const std::vector<float>& values) {
    Fill(*x_, values);
    predictor_->Run();
    return Read(*twice_);
  }

  TempFolder folder_;
  pi::Config config_;
  std::shared_ptr<pi::Predictor> predictor_;
  std::unique_ptr<pi::Tensor> x_;
  std::unique_ptr<pi::Tensor> twice_;
};

TEST_F(PaddleApi, HandlesServeRunsOfAnySizeAndOutliveThePredictor) {
  EXPECT_THAT(predictor_->GetInputNames(), ElementsAre("x", "unused"));
  EXPECT_EQ(predictor_->GetInputTypes().at("unused"), pi::INT64);
  EXPECT_THAT(predictor_->GetInputTensorShape().at("x"), ElementsAre(-1, 1));
  EXPECT_THAT(Twice({1, 2}), ElementsAre(2, 4));
  EXPECT_THAT(Twice({3, 4, 5}), ElementsAre(6, 8, 10));
  predictor_->TryShrinkMemory();
  predictor_ = nullptr;
  EXPECT_THAT(twice_->lod(), ElementsAre(ElementsAre(0, 1, 3)));
  EXPECT_THAT(Read(*twice_), ElementsAre(6, 8, 10));
}

TEST_F(PaddleApi, AnOutputThatIsAnInputKeepsItsValues) {
  Twice({1, 2});
  Fill(*x_, {7, 8});
  EXPECT_THAT(Read(*predictor_->GetOutputHandle("x")), ElementsAre(1, 2));
}

TEST_F(PaddleApi, AddressesLastFromRunToRun) {
  Twice({1, 2, 3});
  float* in = x_->mutable_data<float>(pi::PlaceType::kCPU);
  int size = 0;
  const float* out = twice_->data<float>(nullptr, &size);
  EXPECT_EQ(size, 3);
  x_->Reshape({2, 1});
  x_->SetLoD({{0, 2}});
  in[1] = 10;
  predictor_->Run();
  EXPECT_EQ(out[1], 20);
  x_->Reshape({4, 1});
  EXPECT_THAT([&] { predictor_->Run(); }, FailsWith("input 'x': it has no values"));
}

TEST_F(PaddleApi, SharedDataIsReadAtEachRun) {
  std::vector<float> values = {0, 1, 2};
  x_->ShareExternalData(values.data() + 1, {2, 1}, pi::PlaceType::kCPU);
  x_->SetLoD({{0, 2}});
  values[2] = 5;
  predictor_->Run();
  EXPECT_THAT(Read(*twice_), ElementsAre(2, 10));
}

TEST_F(PaddleApi, ErrorsThrowAndLeaveThePredictorUsable) {
  Twice({1, 2});
  int64_t ids[2] = {};
  EXPECT_THAT([&] { twice_->CopyToCpu(ids); },
              FailsWith("are float32, but were asked for as int64"));
  EXPECT_THAT([&] { twice_->Reshape({1}); }, FailsWith("it is an output"));
  EXPECT_THAT([&] { predictor_->GetInputHandle("y"); }, FailsWith("choose from x, unused"));
  EXPECT_THAT([&] { x_->mutable_data<float>(pi::PlaceType::kGPU); }, FailsWith("host memory"));
  x_->CopyFromCpu(ids);
  EXPECT_THAT([&] { predictor_->Run(); }, FailsWith("it is int64"));
  EXPECT_THAT([&] { Read(*twice_); }, FailsWith("until a run succeeds"));
  EXPECT_THAT([&] { x_->Reshape({INT32_MAX, INT32_MAX, INT32_MAX}); }, FailsWith("'x'"));
  EXPECT_THAT(Twice({3}), ElementsAre(6));
}

TEST_F(PaddleApi, ARunDoesNotUseWhatAFailedSetterLeft) {
  Twice({1, 2});
  EXPECT_THROW(x_->SetLoD({{0, 2, 1}}), pi::Error);
  EXPECT_THAT([&] { predictor_->Run(); }, FailsWith("input 'x'"));
  Twice({1, 2});
  EXPECT_THROW(x_->Reshape({-1, 1}), pi::Error);
  EXPECT_THAT([&] { predictor_->Run(); }, FailsWith("no size may be negative"));
  Twice({1, 2});
  EXPECT_THROW(x_->CopyFromCpu<float>(nullptr), pi::Error);
  EXPECT_THAT([&] { predictor_->Run(); }, FailsWith("NULL"));
}

TEST_F(PaddleApi, AModelLoadsFromMemory) {
  const std::string program = ReadWholeFile(folder_ / "m.pdmodel");
  const std::string params = ReadWholeFile(folder_ / "m.pdiparams");
  pi::Config config;
  config.SetModelBuffer(program.data(), program.size(), params.data(), params.size());
  for (int use = 0; use < 2; ++use) {
    Use(pi::CreatePredictor(config));
    EXPECT_THAT(Twice({4}), ElementsAre(8));
  }
  config.SetModelBuffer(program.data(), program.size(), params.data(), params.size() - 1);
  EXPECT_THAT([&] { pi::CreatePredictor(config); }, FailsWith("the weights in memory"));
}

TEST_F(PaddleApi, APoolServesThreadsAtOnce) {
  pi::services::PredictorPool pool(config_, 4);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([i, predictor = pool.Retrieve(i)] {
      for (int run = 0; run < 50; ++run) {
        Fill(*predictor->GetInputHandle("x"), std::vector<float>(run + 1, i));
        predictor->Run();
        EXPECT_EQ(Read(*predictor->GetOutputHandle(predictor->GetOutputNames()[0])),
                  std::vector<float>(run + 1, 2 * i));
      }
    });
  }
}

#ifdef LODE_TEST_EMULATED_GPU
TEST_F(PaddleApi, RunsOnAGpu) {
  config_.EnableUseGpu(100, 0);
  Use(pi::CreatePredictor(config_));
  EXPECT_THAT(Twice({1, 2}), ElementsAre(2, 4));
  config_.EnableUseGpu(100, 99);
  EXPECT_THAT([&] { pi::CreatePredictor(config_); }, FailsWith("gpu:99"));
}
#endif

TEST_F(PaddleApi, ACopyOfAConfigIsItsOwnAndSurvivesARefusal) {
  pi::Config copy = config_;
  copy.SwitchIrOptim(false);
  copy.pass_builder()->AppendPass("fc_fuse_pass");
  EXPECT_TRUE(config_.ir_optim() && config_.pass_builder()->AllPasses().empty());
  EXPECT_THAT([&] { copy.EnableUseGpu(100, 0, pi::PrecisionType::kHalf); }, FailsWith("float32"));
  EXPECT_THAT([&] { copy.EnableXpu(); }, FailsWith("only on CPUs and NVIDIA GPUs"));
  Use(pi::CreatePredictor(copy));
  EXPECT_THAT(Twice({1}), ElementsAre(2));
}

TEST_F(PaddleApi, InCARefusalThatGoesUnreadStopsThePredictor) {
  const auto config = config_.CloneHandle();
  testing::internal::CaptureStderr();
  PD_ConfigEnableTensorRtEngine(config.get(), 1, 1, 1, PD_PRECISION_HALF, 0, 0);
  PD_ConfigEnableMKLDNN(config.get());
  EXPECT_EQ(PD_GetLastError(), nullptr);
  EXPECT_EQ(PD_PredictorCreate(config.get()), nullptr);
  EXPECT_THAT(PD_GetLastError(), HasSubstr("PD_PredictorCreate: PD_ConfigEnableTensorRtEngine: "));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("lode: error: PD_PredictorCreate"));
}

TEST_F(PaddleApi, InCNullIsAnErrorLikeAnyOther) {
  const PD_Bool checked = PD_SetCallerChecksErrors(1);
  EXPECT_FALSE(PD_PredictorRun(nullptr));
  EXPECT_EQ(PD_TensorGetDataType(nullptr), PD_DATA_UNK);
  PD_OneDimArrayCstr* names = PD_PredictorGetInputNames(nullptr);
  EXPECT_EQ(names->size, 0);
  PD_OneDimArrayCstrDestroy(names);
  PD_IOInfosDestroy(nullptr);
  EXPECT_THAT(PD_GetLastError(),
              HasSubstr("PD_PredictorGetInputNames: its first argument is NULL"));
  std::thread([] { EXPECT_EQ(PD_GetLastError(), nullptr); }).join();
  PD_SetCallerChecksErrors(checked);
}

}  // namespace
}  // namespace lode::test
