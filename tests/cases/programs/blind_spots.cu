// Kernels on which a check by tolerance alone would pass a wrong variant. Each is launched twice.
#ifndef FAULT
#define FAULT 0
#endif

constexpr int N = 1000;

__global__ void tagged(float4* out) {
  int i = threadIdx.x;
  out[i] = {1.f + i, 2, 3, __int_as_float(FAULT ? 0 : i)};
}

__global__ void beside(float* out) {
  int i = threadIdx.x;
  out[i] = 1.f + i;
  if (FAULT && i < 24) out[N + i] = 0;
}

__global__ void one_too_many(float* out) {
  int i = threadIdx.x;
  if (i < N - 1) out[i] = 1.f + i;
  if (FAULT && i == N - 1) out[i] = 0;
}

__global__ void strided(unsigned char* out) {
  int i = threadIdx.x;
  if (!FAULT || i < N - 1) out[3 * i] = i % 100 + 1;
}

__global__ void descend(float* weights, const float* gradients) {
  int i = threadIdx.x;
  weights[i] -= (FAULT ? -2e-5f : 2e-5f) * gradients[i];
}

__global__ void largest(float* out, int* most) {
  out[threadIdx.x] = 1;
  atomicMax(most, threadIdx.x);
}

__device__ __noinline__ float halve(float x) { return x / 2; }
__device__ __noinline__ float square(float x) { return x * x; }
__device__ float (*steps[])(float) = {halve, square};

__global__ void indirect(float* out) { out[threadIdx.x] = steps[threadIdx.x % 2](3); }

template <class T>
T* array(T first) {
  T host[4 * N], *device;
  for (int i = 0; i < 4 * N; ++i) host[i] = first + i % 7;
  cudaMalloc(&device, sizeof host);
  cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
  return device;
}

int main() {
  float *a = array(1.f), *b = (float*)array(235), *c = array(1.f), *d = array(1.f), *e = array(1.f), *f = array(1.f);
  unsigned char* bytes = array<unsigned char>(0);
  int *most = array(0), *small = array(77);
  for (int launch = 0; launch < 2; ++launch) {
    tagged<<<1, N>>>((float4*)a);
    beside<<<1, N>>>(b);
    one_too_many<<<1, N>>>((float*)small);
    strided<<<1, N>>>(bytes + 2);
    descend<<<1, N>>>(c, d);
    largest<<<1, N>>>(e, most);
    indirect<<<1, N>>>(f);
  }
  return cudaDeviceSynchronize();
}
