// The real plug-in, as far as it goes on a machine with no driver.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "framework/device/backend.h"

namespace lode {
namespace {

TEST(RealPluginTest, SaysThatThereIsNoDriver) {
  if (dlopen("libcuda.so.1", RTLD_LAZY) != nullptr) GTEST_SKIP() << "this machine has a driver";
  EXPECT_THAT(std::string(GpuBackend().status().message()),
              ::testing::HasSubstr("no NVIDIA driver"));
}

}  // namespace
}  // namespace lode
