// PyTorch's KernelUtils headers. These stand apart, since many extensions define the same names themselves.
#pragma once
#include <warpdial_pytorch_host.h>

#define CUDA_KERNEL_LOOP_TYPE(i, n, Index)                                    \
  int64_t warpdial_##i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;      \
  for (Index i = warpdial_##i; warpdial_##i < (n); i = warpdial_##i += blockDim.x * gridDim.x)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

namespace at::cuda::detail {
constexpr int CUDA_NUM_THREADS = 1024;
int GET_BLOCKS(int64_t elements, int64_t threads = CUDA_NUM_THREADS);
}  // namespace at::cuda::detail
