// Arrays that are indexed at run time, beside one that stays in registers.
__device__ __forceinline__ float pick(const float* from, int i) { return from[i % 6]; }

extern "C" __global__ void named(float* x, int n) {
    float counts[32] = {};
    float weights[8], fixed[2] = {x[0], x[1]};
    for (int i = 0; i < n; i++) counts[(int)x[i] & 31] += fixed[0];
    for (int i = 0; i < 8; i++) weights[i] = x[i] * i;
    x[0] = counts[n & 31] + fixed[1];
    x[1] = pick(weights, n);
}

// No line tells these two apart.
extern "C" __global__ void alike(float* x, int n) {
    float a[64], b[64];
    for (int i = 0; i < 64; i++) a[i] = x[i], b[i] = x[i + 64];
    x[0] = a[n & 63] * b[(n >> 6) & 63];
}
