__constant__ float gain = 3.0f;

__device__ float shaped(float x) { return sinf(x) + 2.0f; }

extern "C" __global__ void second(float* x) { *x = shaped(*x); }
