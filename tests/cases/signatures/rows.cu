// A transpose in blocks of 32 by 8 threads, whose signature is not that of the kernels in ../transpose.cu.

extern "C" __global__ void by_rows(int rows, int columns, const float* source, float* target) {
  int x = blockIdx.x * 32 + threadIdx.x;
  for (int y = blockIdx.y * 32 + threadIdx.y; y < blockIdx.y * 32 + 32; y += 8) {
    target[x * rows + y] = source[y * columns + x];
  }
}

// It takes the same arguments, and is no transpose.
extern "C" __global__ void copy(int rows, int columns, const float* source, float* target) {
  int x = blockIdx.x * 32 + threadIdx.x;
  for (int y = blockIdx.y * 32 + threadIdx.y; y < blockIdx.y * 32 + 32; y += 8) {
    target[y * columns + x] = source[y * columns + x];
  }
}
