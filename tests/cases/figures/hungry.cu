// It wants VALUES registers and more. LIMIT is what holds it back.
#ifndef LIMIT
#define LIMIT
#endif
#ifndef VALUES
#define VALUES 100
#endif

extern "C" __global__ void LIMIT hungry(float* x, int n) {
    float v[VALUES];
#pragma unroll
    for (int i = 0; i < VALUES; i++) v[i] = x[i * n + threadIdx.x];
#pragma unroll 1
    for (int j = 0; j < n; j++)
#pragma unroll
        for (int i = 0; i < VALUES; i++) v[i] = v[i] * v[(i + 1) % VALUES] + 1;
#pragma unroll
    for (int i = 0; i < VALUES; i++) x[i * n + threadIdx.x] = v[i];
}
