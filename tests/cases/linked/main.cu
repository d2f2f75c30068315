// Calls a function and reads a variable of another source.
extern __device__ float shaped(float x);
extern __constant__ float gain;

extern "C" __global__ void linked(const float* in, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = gain * shaped(in[i]);
}
