// Marks functions that CPU and CUDA kernels share.
#pragma once

#ifdef __CUDACC__
#define LODE_HOST_DEVICE __host__ __device__
#else
#define LODE_HOST_DEVICE
#endif
