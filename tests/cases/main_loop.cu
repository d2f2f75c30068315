// Loops for the summary to tell apart. These kernels are compiled, never run.

// One warp copies with TMA. The others multiply in a short loop, and end with a long one.
__global__ void pipelined(const unsigned* in, float* out, int n) {
    __shared__ alignas(16) unsigned tile[256];
    __shared__ unsigned long long full;
    const unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&full);
    if (threadIdx.x < 32) {
#pragma unroll 1
        for (int i = 0; i < n; i++)
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];"
                         :: "r"(to), "l"(in + i * 256), "r"(barrier) : "memory");
        return;
    }
    float c[4] = {};
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        asm volatile("{ .reg .pred p; WAIT: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra WAIT; }"
                     :: "r"(barrier), "r"(i & 1) : "memory");
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %4}, {%5}, {%0, %1, %2, %3};"
                     : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(tile[threadIdx.x]), "r"(tile[threadIdx.x ^ 1]));
    }
    for (int i = 0; i < n; i++)
        out[i * 256 + threadIdx.x] = c[0] * i + c[1] * i * i + c[2] + c[3];
}

// Unrolling the outer loop leaves twelve copies of the inner one.
__global__ void rows(float* x, const int* lengths, float scale) {
#pragma unroll
    for (int row = 0; row < 12; row++) {
#pragma unroll 1
        for (int i = threadIdx.x; i < lengths[row]; i += 32)
            x[row * 1024 + i] = x[row * 1024 + i] * scale + 1;
    }
}
