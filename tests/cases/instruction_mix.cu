// As many kinds of instruction as a few small kernels can hold. They are compiled and read, never run.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

extern "C" __global__ void floats(float* x, double* d, __half2* h, __nv_bfloat162* b, long long* l) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float v = x[i];
  x[i] = fmaxf(v / x[i + 1], sqrtf(v)) + __expf(v) + floorf(v) + (float)d[i + 2] + (float)l[i] + (v > 2 ? 1.f : v);
  d[i] = fmin(d[i] / d[i + 1], rsqrt(d[i])) + v + (double)l[i + 1] + i + floor(d[i + 3]);
  l[i] = (long long)v + (long long)d[i + 4] + (int)d[i + 5] + (d[i] < d[i + 6]);
  h[i] = __hfma2(h[i], __floats2half2_rn(v, -v), __hgt2(h[i + 1], h[i + 2])) + h[i + 3] * h[i + 4];
  if (__hbgt2(h[i + 5], h[i + 6])) x[i + 2] = __low2float(h[i + 7]);
  b[i] = __hmul2(b[i], __floats2bfloat162_rn(v, 1 - v));
}

extern "C" __global__ void integers(int* p, unsigned long long* q, int4* wide, signed char* bytes, int n) {
  const int i = threadIdx.x, v = p[i];
  p[i] = v / n + __popc(v) + __clz(v) + __brev(v) + abs(v) + min(v, n) + __byte_perm(v, n, 0x3210 + i) +
         __dp4a(v, n, i) + __mulhi(v, n) + __sad(v, n, i) + __funnelshift_l(v, n, i) + bytes[v];
  q[i] = q[i] * q[i + 1] + (q[i + 2] >> n) + q[i + 3] / q[i + 4] + clock64() + (q[i + 5] < q[blockIdx.x] ? q[i + 6] : 7);
  q[i + 9] = min(q[i + 7], q[i + 8]) - q[i + 10];
  wide[v] = wide[n + blockIdx.y];
}

extern "C" __global__ void warps(int* p, float* x, double* d, unsigned long long* q) {
  __shared__ int counts[64];
  __shared__ unsigned long long longs[64];
  const int i = threadIdx.x;
  int v = __shfl_xor_sync(~0u, p[i], 1) + __ballot_sync(~0u, p[i] > 3) + __any_sync(~0u, i > p[0]);
  v += __match_any_sync(~0u, v) + __match_any_sync(~0u, q[i]) + __activemask() + __syncthreads_count(v > 4);
  v += atomicAdd(&counts[v & 63], 2) + atomicCAS(&p[v], i, v) + atomicCAS(&longs[i], q[v], q[i]) + __syncthreads_or(v);
  atomicAdd(&x[v], 1.f);
  atomicAdd(&d[v], d[i]);
  __threadfence();
  __nanosleep(v);
#if __CUDA_ARCH__ >= 800
  v += __reduce_add_sync(~0u, v);
#endif
  q[i] = atomicMax(&q[v], q[i + 1]) + atomicCAS(&q[i], q[2], q[3]) + atomicAdd(p, 1);
}

extern "C" __device__ __noinline__ float pick(const float* x, int n) {
  float kept[32];
  for (int i = 0; i < 32; ++i) kept[i] = x[i * n];
  return kept[n & 31];
}

extern "C" __global__ void branches(float* x, int* p, int n) {
  float v = x[threadIdx.x];
  for (int i = 0; i < n; ++i) {
#pragma unroll 1
    for (int j = 0; j < p[i]; ++j) v = v * x[j] + 1;
    switch (p[threadIdx.x + i]) {
      case 0: v = __sinf(v); break;
      case 1: v += x[7]; break;
      case 2: v = pick(x, i); break;
      case 3: x[9] = v; break;
      case 4: v *= x[i]; break;
      case 5: p[n] = i; break;
      case 6: v = __logf(v); break;
      case 7: return;
    }
  }
  if (v < 0) printf("%f\n", v);
  x[threadIdx.x] = v;
}

extern "C" __global__ void textures(float4* out, cudaTextureObject_t texture, cudaSurfaceObject_t surface) {
  const float4 a = tex2D<float4>(texture, threadIdx.x, out[0].x);
  out[threadIdx.x] = make_float4(a.x + tex1Dfetch<float>(texture, threadIdx.x), a.y, a.z, a.w);
  surf2Dwrite(a, surface, threadIdx.x * 16, blockIdx.x);
}

#define FOUR(c, a) c(a[0]), c(a[1]), c(a[2]), c(a[3])

extern "C" __global__ void tensors(unsigned* in, float* out, double* d, int n) {
  __shared__ __align__(128) unsigned tile[1024];
  const unsigned at = __cvta_generic_to_shared(tile + threadIdx.x * 4);
  unsigned a[4], b[4] = {in[0], in[1], in[2], in[3]}, sums[4] = {};
  float c[4] = {};
#pragma unroll 1
  for (int k = 0; k < n; ++k) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;" ::"r"(at), "l"(in + k * 4));
#endif
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];" : FOUR("=r", a) : "r"(at));
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : FOUR("+f", c) : "r"(a[0]), "r"(a[1]), "r"(b[0]));
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+r"(sums[0]), "+r"(sums[1]) : "r"(a[2]), "r"(b[3]));
#if __CUDA_ARCH__ >= 800
#define MMA(types) \
  asm volatile("mma.sync.aligned." types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : FOUR("+r", sums) : FOUR("r", a), "r"(b[0]), "r"(b[1]))
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    MMA("m16n8k32.row.col.s32.s8.s8.s32");
#if __CUDA_ARCH__ >= 890
    MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32");
#endif
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, {%0,%1};"
                 : "+r"(sums[0]), "+r"(sums[1]) : FOUR("r", a), "r"(b[0]), "r"(b[1]));
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+d"(d[0]), "+d"(d[1]) : "d"(d[2]), "d"(d[3]));
#endif
#if __CUDA_ARCH__ >= 900
    asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1,%2};" ::"r"(at), "r"(sums[0]), "r"(sums[1]));
#endif
  }
  for (int i = 0; i < 4; ++i) out[threadIdx.x * 4 + i] = c[i] + sums[i];
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void pipelines(const void* map, float* out, unsigned long long matrix, int n) {
  __shared__ __align__(128) unsigned tile[1024];
  __shared__ unsigned long long barrier;
  const unsigned to = __cvta_generic_to_shared(tile), bar = __cvta_generic_to_shared(&barrier);
  float c[8] = {};
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(bar));
#pragma unroll 1
  for (int k = 0; k < n; ++k) {
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; @p mbarrier.arrive.expect_tx.shared.b64 _, [%0], 4096; }" ::"r"(bar));
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %3}], [%2];"
                 ::"r"(to), "l"(map), "r"(bar), "r"(k));
    asm volatile("{\n.reg .pred p;\nWAIT: mbarrier.try_wait.parity.shared.b64 p, [%0], %1;\n@!p bra WAIT;\n}" ::"r"(bar), "r"(k & 1));
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %8, 1, 1, 1, 0, 0;\n"
                 "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, {%9,%9,%9,%9}, %8, 1, 1, 1, 0;\n"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : FOUR("+f", c), FOUR("+f", (c + 4)) : "l"(matrix), "r"(k));
#elif defined(__CUDA_ARCH_FEAT_SM100_ALL)
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %1, %2, p; }" ::"r"(n), "l"(matrix), "r"(k));
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x4.b32 {%0,%1,%2,%3}, [%4]; tcgen05.wait::ld.sync.aligned;" : FOUR("=f", c) : "r"(n));
    asm volatile("tcgen05.st.sync.aligned.16x128b.x2.b32 [%4], {%0,%1,%2,%3};" ::FOUR("f", c), "r"(k));
    *(float2*)c = __ffma2_rn(*(float2*)c, *(float2*)(c + 2), *(float2*)out);
#endif
  }
  for (int i = 0; i < 8; ++i) out[threadIdx.x * 8 + i] = c[i];
}
#endif
