// Each CHANGE gives the kernel a variable that `run` cannot make the same as in a rebuilt program.
#include <cstdio>

__constant__ int table[4] = {1, 2, 3, 4};
__device__ const int* row = table + 2;

#if CHANGE == 1
__device__ int bias = 5;
#endif

#if CHANGE == 3
__device__ const char* text = "xyz";
#else
__device__ const char* text = "abc";
#endif

__global__ void look_up(int* out) {
#if CHANGE == 4
  const int* from = threadIdx.x ? out : table;
  *out = from[blockIdx.x];
#else
  *out = table[threadIdx.x] + text[2];
#endif
#if CHANGE == 1
  *out += bias;
#elif CHANGE == 2
  *out += row - table;
#endif
}

int main() {
  int *out, result;
  cudaMalloc(&out, sizeof result);
  look_up<<<1, 1>>>(out);
  cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
  std::printf("out %d\n", result);
}
