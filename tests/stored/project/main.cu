// A kernel that takes each kind of argument, for every_key.warpdial.toml.
#include "types.h"

__constant__ float weights[4];
__device__ float twice(float x);

template <int TILE>
__global__ void gather(float* out, const int* order, const int* digits, const float* noise, const float* loaded,
                       const float* named, float* sums, char* scratch, const float* rest, const float* none, Span span,
                       const TensorMap* map, const TensorMap* view, int n) {
  __shared__ volatile float tile[TILE * STAGES];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = noise[order[i]] * weights[digits[i]] + loaded[0] + named[0] + rest[i];
  __syncthreads();
  if (i < n) out[i] = twice(tile[digits[i]]) * span.data[i * span.step];
}
