// Each kernel has one thing wrong with it, or nothing. All take n values, one for each thread of the grid.

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void copies(float* out, const float* in, int n) { out[own_index()] = in[own_index()]; }

extern "C" __global__ void computes(float* out, const float* in, int n) {
  float x = in[own_index()];
#pragma unroll 10
  for (int i = 0; i < 500; ++i) x = x * x * 0.25f + 0.5f;
  out[own_index()] = x;
}

extern "C" __global__ void branches(float* out, const float* in, int n) {
  float x = in[own_index()];
  if (threadIdx.x % 8 == 0) {
#pragma unroll 4
    for (int i = 0; i < n / 8192; ++i) x = x * x * 0.25f + 0.5f;
  }
  out[own_index()] = x;
}

extern "C" __global__ void loops_unevenly(float* out, const float* in, int n) {
  float x = in[own_index()];
#pragma unroll 1
  for (int i = 0; i < threadIdx.x % 32 * 16; ++i) x = x * x * 0.25f + 0.5f;
  out[own_index()] = x;
}

extern "C" __global__ void __launch_bounds__(256, 8) spills(float* out, const float* in, int n) {
  float sums[32];
#pragma unroll
  for (int k = 0; k < 32; ++k) sums[k] = k;
#pragma unroll 1
  for (int i = 0; i < 16; ++i) {
    const float x = in[(own_index() + i * 256) & (n - 1)];
#pragma unroll
    for (int k = 0; k < 32; ++k) sums[k] = sums[k] * 0.5f + x * (k + 1);
  }
  float total = 0;
#pragma unroll
  for (int k = 0; k < 32; ++k) total += sums[k];
  out[own_index()] = total;
}

extern "C" __global__ void indexes(float* out, const float* in, int n) {
  float powers[16];
  powers[0] = in[own_index()];
#pragma unroll 1
  for (int k = 1; k < 16; ++k) powers[k] = powers[k / 2] * 0.5f + powers[k - 1] * 0.25f;
  out[own_index()] = powers[15];
}

extern "C" __global__ void waits(float* out, const float* in, int n) {
  __shared__ float first[32];
  float x = in[own_index()];
  if (threadIdx.x < 32) {
#pragma unroll 4
    for (int i = 0; i < 200; ++i) x = __sinf(x) + 0.5f;
    first[threadIdx.x] = x;
  }
  __syncthreads();
  out[own_index()] = x + first[threadIdx.x % 32];
}

extern "C" __global__ void loads_singly(float* __restrict__ out, const float* __restrict__ in, int n) {
  if (blockIdx.x >= 64) return;
#pragma unroll 1
  for (int i = own_index(); i < n; i += 64 * 256) {
    const float x = in[i];
    out[i] = x * 2.0f;
  }
}

extern "C" __global__ void stores_to_one_bank(float* out, const float* in, int n) {
  __shared__ float tiles[8][1024];
  float* own = tiles[threadIdx.x / 32];
  float x = in[own_index()];
#pragma unroll 1
  for (int i = 0; i < 32; ++i) {
    own[threadIdx.x % 32 * 32] = x;
    __syncwarp();
    x = (x + own[i * 32]) * 0.5f;
    __syncwarp();
  }
  out[own_index()] = x;
}

extern "C" __global__ void stores_apart(float* __restrict__ out, const float* __restrict__ in, int n) {
  if (own_index() >= n / 32) return;
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < 32; ++i) {
    sum += in[i * (n / 32) + own_index()];
    out[own_index() * 32 + i] = sum;
  }
}

__device__ float total;

extern "C" __global__ void contends(float* out, const float* in, int n) {
  if (blockIdx.x >= 1024) return;
  const float x = in[own_index()];
  atomicAdd(&total, 1.0f);
  out[own_index()] = x;
}

extern "C" __global__ void chases(float* out, const float* in, int n) {
  if (blockIdx.x >= 128) return;
  int at = blockIdx.x;
  for (int i = 0; i < n / 65536; ++i) at = in[at * 1024] * 4095;
  out[own_index()] = at;
}
