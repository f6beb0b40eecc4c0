// Stands in for libnvidia-ml.so.1, on a machine with two GPUs.

// NOLINTBEGIN(readability-identifier-naming): the names are NVML's.
extern "C" {

int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 2;
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
