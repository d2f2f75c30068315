// One kernel for each kind of argument and launch. The project files beside this one state what each must write.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#ifndef MODE
#define MODE 0
#endif

extern "C" __global__ void scalars(double* out, bool a, signed char b, unsigned char c, short d, unsigned short e, int f,
                                   unsigned g, long long h, unsigned long long i, float j, double k, __half l,
                                   __nv_bfloat16 m, __nv_fp8_e4m3 n, __nv_fp8_e5m2 o, float3 p, int4 q, __half2 r,
                                   const float* none) {
  int at = 0;
  const auto put = [&](double value) { out[at++] = value; };
  put(a), put(b), put(c), put(d), put(e), put(f), put(g), put(h), put(i), put(j), put(k);
  put(float(l)), put(float(m)), put(float(n)), put(float(o)), put(p.z), put(q.w), put(float(r.y)), put(none == nullptr);
}

// Each output is its input, but for one element that is `steps` values of its type further from zero.
extern "C" __global__ void narrow(const unsigned short* h, const unsigned short* b, const unsigned char* e,
                                  const unsigned char* f, const long long* d, unsigned short* h_out,
                                  unsigned short* b_out, unsigned char* e_out, unsigned char* f_out, long long* d_out,
                                  int steps) {
  const int i = threadIdx.x, by = i == 5 ? steps : 0;
  h_out[i] = h[i] + by, b_out[i] = b[i] + by, e_out[i] = e[i] + by, f_out[i] = f[i] + by, d_out[i] = d[i] + by;
}

struct Span {
  const float* data;
  int step;
};
struct Parameters {
  char tag;
  Span span;
  float4 scale;
  int shifts[3];
  float* out;
};

extern "C" __global__ void structs(Parameters p, const float* second_half) {
  const int i = threadIdx.x;
  p.out[i] = p.span.data[i * p.span.step] * p.scale.w + p.shifts[2] + p.tag + second_half[i];
}

extern "C" __global__ void fills(const int* order, const int* digits, const float* uniform, int* seen, int* in_range) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&seen[order[i]], 1);
  in_range[i] = digits[i] >= 3 && digits[i] < 7 && uniform[i] >= 2 && uniform[i] <= 4;
}

extern "C" __global__ void files(const float* a, const float* b, const float* c, float* sum) {
  sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x] + c[threadIdx.x];
}

namespace filter {
__constant__ float weights[4];
}
__constant__ Span span;
__device__ int launches;
__device__ float results[4];

extern "C" __global__ void symbols() {
  // A launch that found what the last one left would trap.
  if (atomicAdd(&launches, 1) >= 104) __trap();
  results[threadIdx.x] = filter::weights[threadIdx.x] * span.data[threadIdx.x * span.step];
}

extern "C" __global__ void in_place(int* counts) {
  if (counts[threadIdx.x]++ != 41) __trap();
}

extern "C" __global__ void shared(int* out, int count) {
  extern __shared__ int words[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) words[i] = i;
  __syncthreads();
  out[threadIdx.x] = words[count - 1 - threadIdx.x];
}

extern "C" __global__ void cooperative(int* arrived, int* out) {
  atomicAdd(arrived, 1);
  cooperative_groups::this_grid().sync();
  out[blockIdx.x] = *(volatile int*)arrived;
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void clusters(int* out) {
  const auto cluster = cooperative_groups::this_cluster();
  __shared__ int rank;
  rank = cluster.block_rank();
  cluster.sync();
  out[blockIdx.x] = *cluster.map_shared_rank(&rank, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
}

struct alignas(64) TensorMap {
  char opaque[128];
};

// Copies out the 4 x 2 box at column 8 of row 3.
__device__ void copy_box(const TensorMap* map, float* out) {
  __shared__ alignas(128) float box[8];
  __shared__ unsigned long long barrier;
  const unsigned to = __cvta_generic_to_shared(box), done = __cvta_generic_to_shared(&barrier);
  asm volatile(
      "{ .reg .pred ready;\n"
      "mbarrier.init.shared.b64 [%1], 1;\n"
      "fence.proxy.async;\n"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 32;\n"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%3, %4}], [%1];\n"
      "mbarrier.try_wait.parity.shared.b64 ready, [%1], 0, 100000000; }" ::"r"(to),
      "r"(done), "l"(map), "r"(8), "r"(3)
      : "memory");
  for (const long long start = clock64(); clock64() - start < 200000;) {}
  for (int i = 0; i < 8; ++i) out[i] = ((volatile float*)box)[i];
}

extern "C" __global__ void tensor_maps(const __grid_constant__ TensorMap by_value, const TensorMap* by_pointer, float* out) {
  copy_box(blockIdx.x == 0 ? &by_value : by_pointer, out + 8 * blockIdx.x);
}
#endif

extern "C" __global__ void misbehaves(float* in, float* out, int* whole) {
  const int i = threadIdx.x;
  out[i] = in[i] * (MODE == 1 && i == 3 ? __int_as_float(0x7fc00000) : 2.0f);
  if (MODE != 2 || i != 9) whole[i] = -1;
  if (MODE == 3) in[i] = 0;
  if (MODE == 4 && i == 0) out[-1] = 0;
  if (MODE == 5) *(volatile float*)(16ull * i) = 0;
}
