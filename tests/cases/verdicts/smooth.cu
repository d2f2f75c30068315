// Smooths a signal in shared memory, sorts it into bins and sums it up. The mutation tests change one part at a time.
namespace left { __constant__ float gain; __device__ int count; }
namespace right { __constant__ float gain; __device__ int count; }
template <int kChannel> struct Channel { static __device__ int& seen() { static int total; return total; } };
__device__ float floor_param_0, ceiling_param_0;
__constant__ float weights[4] = {0.125f, 0.25f, 0.375f, 0.25f};
__device__ int limits[3] = {10, 20, 30};
__device__ const char* const labels[2] = {"low", "high"};
__device__ __noinline__ float soften(float x) { return x * x + 0.5f; }
__device__ __noinline__ float harden(float x) { return x * x - 0.75f; }

extern "C" __global__ void __launch_bounds__(256) smooth(
    float* out, const float* in, const int* keys, int* bins, const short* steps, double* sums, int n, float scale) {
  __shared__ float tile[264];
  const int t = threadIdx.x;
  const int i = blockIdx.x * blockDim.x + t;
  if (i >= n) return;
  const float x = in[i] * scale;
  const float y = in[i + n] * scale;
  tile[t] = x; __syncthreads();
  float sum = 0.0f;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    const float near = tile[t + k];
    sum = fmaf(near, weights[k], sum) * 0.96875f;
  }
  __syncthreads(); tile[t] = sum;
  __syncthreads();
  out[i] = tile[255 - t] - y;
  out[i + n] = __fadd_rn(x, y) * left::gain;
  out[i + 2 * n] = soften(x);
  out[i + 3 * n] = fmaxf(y, floor_param_0);
  out[i + 4 * n] = __fmul_rn(x, 1.5f) + __shfl_down_sync(0xffffffff, y, 1);
  float* pairs = out + 8 * n + 4 * i;
  const float* other = in + 2 * n + 4 * i;
  pairs[0] = other[0] + y;
  pairs[1] = other[1] + y;
  pairs[2] = other[2] + y;
  pairs[3] = other[3] + y;
  const int key = keys[i];
  const int bin = (key >> 3) & 63;
  if (key < limits[t % 3])
    atomicAdd(&bins[bin], 1);
  atomicMax(&bins[64], key);
  bins[65 + i] = steps[i] + __float2int_rn(y);
  bins[65 + n + i] = key / n + labels[t & 1][1];
  __threadfence();
  atomicAdd(&left::count, key);
  atomicOr(&Channel<1>::seen(), key);
  sums[i] = sums[i] * 1.2345678912345 + 9.87654321987;
}

// Both of each pair are in use, whichever the kernel above names.
extern "C" __global__ void reset(float* out) {
  left::count = right::count = Channel<1>::seen() = Channel<2>::seen() = 0;
  out[0] = left::gain + right::gain + floor_param_0 + ceiling_param_0 + soften(out[1]) + harden(out[2]);
}
