// A whole program, to record and tune: it finds the nearest neighbour of each of 2048 points.
// A warp reads one column of `b`, and without padding all its reads fall into one bank of shared memory.
#include <cstdio>
#include <vector>

#ifndef PAD
#define PAD 0
#endif
#ifndef DEPTH
#define DEPTH 32
#endif

// Launch: block (32, 32), grid (n / 32, n / 32); dims is a multiple of DEPTH.
__global__ void distances(const float* points, float* squares, int n, int dims) {
  __shared__ float a[32][DEPTH], b[32][DEPTH + PAD];
  const int x = threadIdx.x, y = threadIdx.y;
  float sum = 0.0f;
  for (int start = 0; start < dims; start += DEPTH) {
    for (int k = 0; k < DEPTH; k += 32) {
      a[y][k + x] = points[(blockIdx.y * 32 + y) * dims + start + k + x];
      b[y][k + x] = points[(blockIdx.x * 32 + y) * dims + start + k + x];
    }
    __syncthreads();
    for (int k = 0; k < DEPTH; ++k) sum += (a[y][k] - b[x][k]) * (a[y][k] - b[x][k]);
    __syncthreads();
  }
  squares[(blockIdx.y * 32 + y) * n + blockIdx.x * 32 + x] = sum;
}

// Launch: block 64, grid n / 64.
__global__ void nearest(const float* squares, float* closest, int n) {
  const int self = blockIdx.x * blockDim.x + threadIdx.x;
  float least = 1e30f;
  for (int other = 0; other < n; ++other) least = fminf(least, other == self ? least : squares[other * n + self]);
  closest[self] = sqrtf(least);
}

int main() {
  const int n = 2048, dims = 512;
  std::vector<float> host(n * dims);
  unsigned seed = 1;
  for (float& value : host) {
    seed = seed * 1664525u + 1013904223u;
    value = (seed >> 8) / 16777216.0f;
  }

  float *points, *squares, *closest;
  cudaMalloc(&points, n * dims * sizeof(float));
  cudaMalloc(&squares, n * n * sizeof(float));
  cudaMalloc(&closest, n * sizeof(float));
  cudaMemcpy(points, host.data(), n * dims * sizeof(float), cudaMemcpyHostToDevice);
  cudaMemset(squares, 0, n * n * sizeof(float));
  cudaMemset(closest, 0, n * sizeof(float));
  for (int round = 0; round < 20; ++round) {
    distances<<<dim3(n / 32, n / 32), dim3(32, 32)>>>(points, squares, n, dims);
    nearest<<<n / 64, 64>>>(squares, closest, n);
  }
  cudaMemcpy(host.data(), closest, n * sizeof(float), cudaMemcpyDeviceToHost);
  if (const cudaError_t error = cudaGetLastError()) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }

  double total = 0;
  for (int i = 0; i < n; ++i) total += host[i];
  std::printf("mean distance to the nearest neighbour: %.6f\n", total / n);
}
