#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
#ifdef LODE_TEST_EMULATED_GPU
  // Setting the variable beforehand runs the same tests on a real GPU.
  const std::filesystem::path bin = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  setenv("LODE_CUDA_PLUGIN", (bin / "../lib/liblode_cuda_emulated.so").c_str(), /*replace=*/0);
#endif
  return RUN_ALL_TESTS();
}
