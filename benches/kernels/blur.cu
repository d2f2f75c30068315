// A 7 x 7 filter over an n x n image whose rows are padded by 6. A thread makes TX x TY pixels.
// With STAGED, a block first copies its part of the image to shared memory.
constexpr int kSide = 7, kWide = BX * TX, kHigh = BY * TY, kUnroll = UNROLL;

extern "C" __global__ void blur(const float* __restrict__ in, float* __restrict__ out, int n) {
  const int pitch = n + kSide - 1;
  in += blockIdx.y * kHigh * pitch + blockIdx.x * kWide;
  out += blockIdx.y * kHigh * n + blockIdx.x * kWide;
#if STAGED
  __shared__ float tile[kHigh + kSide - 1][kWide + kSide - 1];
  for (int y = threadIdx.y; y < kHigh + kSide - 1; y += BY)
    for (int x = threadIdx.x; x < kWide + kSide - 1; x += BX) tile[y][x] = in[y * pitch + x];
  __syncthreads();
  const auto pixel = [&](int y, int x) { return tile[y][x]; };
#else
  const auto pixel = [&](int y, int x) { return in[y * pitch + x]; };
#endif
  float sum[TY][TX] = {};
#pragma unroll kUnroll
  for (int dx = 0; dx < kSide; ++dx)
#pragma unroll
    for (int dy = 0; dy < kSide; ++dy)
#pragma unroll
      for (int i = 0; i < TY; ++i)
#pragma unroll
        for (int j = 0; j < TX; ++j)
          sum[i][j] += (dy + 1) * (dx + 1) * pixel(threadIdx.y * TY + i + dy, threadIdx.x + j * BX + dx);
#pragma unroll
  for (int i = 0; i < TY; ++i)
#pragma unroll
    for (int j = 0; j < TX; ++j) out[(threadIdx.y * TY + i) * n + threadIdx.x + j * BX] = sum[i][j];
}
