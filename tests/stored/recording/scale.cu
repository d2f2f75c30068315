#include <cstdio>

#ifndef ELEMENT
#define ELEMENT int
#endif
#ifndef WEIGHTS
#define WEIGHTS 2
#endif

__constant__ float weights[WEIGHTS];

__global__ void scale(float* out, const float* in, ELEMENT n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = weights[i % 2] * in[i];
}

int main() {
  float host[256], chosen[WEIGHTS] = {2, 3}, *in, *out;
  for (int i = 0; i < 256; ++i) host[i] = i;
  cudaMalloc(&in, sizeof host);
  cudaMalloc(&out, sizeof host);
  cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
  cudaMemcpyToSymbol(weights, chosen, sizeof chosen);
  for (int launch = 0; launch < 2; ++launch) scale<<<2, 128>>>(out, in, 256);
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  std::printf("out %g\n", host[7]);
}
