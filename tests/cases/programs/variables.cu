// A kernel that reaches one variable by its name, through another, and through its argument, on several streams.
#include <cstdio>

#ifndef STEP
#define STEP 1
#endif

__device__ int total[4];
__device__ int* second = total + 1;

__global__ void add(int* third) {
  atomicAdd(&total[0], STEP);
  atomicAdd(second, STEP);
  atomicAdd(third, STEP);
}

int main() {
  int *address, counts[4];
  cudaGetSymbolAddress((void**)&address, total);
  cudaStream_t streams[4];
  for (auto& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  for (int launch = 0; launch < 200; ++launch) add<<<1, 32, 0, streams[launch % 4]>>>(address + 2);
  cudaDeviceSynchronize();
  cudaMemcpyFromSymbol(counts, total, sizeof counts);
  std::printf("out %d %d %d\n", counts[0], counts[1], counts[2]);
}
