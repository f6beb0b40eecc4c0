// A fixture for tests that steer the emulated CUDA runtime.
#pragma once

#include <gtest/gtest.h>

#include "framework/device/pinned_pool.h"
#include "tests/emulator/control.h"

namespace lode::test {

class Emulated : public testing::Test {
 protected:
  Emulated() { Restore(); }
  ~Emulated() override { Restore(); }

 private:
  static void Restore() {
    emulator::Reset();
    TrimPinnedPool();
    ConfigurePinnedPool({});
  }
};

}  // namespace lode::test
