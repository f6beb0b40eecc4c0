// Classifies two sentences through Paddle's C++ API. Like PaddleOCR's programs it is C++11, and has
// a static gflags and glog of its own.
#include <gflags/gflags.h>
#include <glog/logging.h>

#include <cstdio>
#include <exception>
#include <vector>

#include "paddle_api.h"
#include "paddle_inference_api.h"

DEFINE_string(program, "", "The program file.");
DEFINE_string(params, "", "The weights file.");

int main(int argc, char** argv) {
  google::ParseCommandLineFlags(&argc, &argv, true);
  google::InitGoogleLogging(argv[0]);

  paddle_infer::Config config;
  config.SetModel(FLAGS_program, FLAGS_params);
  config.DisableGpu();
  config.EnableMKLDNN();
  config.SetCpuMathLibraryNumThreads(10);
  config.pass_builder()->DeletePass("fc_fuse_pass");
  config.SwitchUseFeedFetchOps(false);
  const auto predictor = paddle_infer::CreatePredictor(config);
  const auto input = predictor->GetInputHandle(predictor->GetInputNames()[0]);
  const auto output = predictor->GetOutputHandle(predictor->GetOutputNames()[0]);

  bool threw = false;
  try {
    predictor->Run();
  } catch (const std::exception&) {
    threw = true;
  }
  CHECK(threw) << "a run with no input should fail";

  const std::vector<int64_t> words = {3, 1, 4, 1, 5};
  input->Reshape({5, 1});
  input->SetLoD({{0, 3, 5}});
  input->CopyFromCpu(words.data());
  CHECK(predictor->Run());
  CHECK(output->shape() == std::vector<int>({2, 3}));
  std::vector<float> chances(6);
  output->CopyToCpu(chances.data());
  for (const float chance : chances) std::printf("%.9g\n", chance);
}
