// Outputs of many shapes, each made by honest routes and with planted errors. tests/cli/output_check.rs lists them.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

enum Shape { kSums, kMasked, kAddedMask, kInfiniteMask, kOneScoreARow, kSentinel, kPadded, kSparse, kRelu, kGelu, kTwoSizes,
             kManyOrders, kSoftmax, kRowScales, kColumnScales, kCentred, kSine };
enum Route { kBase, kReordered, kInDouble, kFastMath, kZeroed, kSmallZeroed, kScaled, kTermDropped, kOneZeroed, kOneOff, kOneNan };

constexpr int kTerms = 32;

template <class Real, class T> __device__ float dot(const T* x, const T* w, int first, int step, int terms) {
  Real sum = 0;
  for (int j = first; terms--; j += step) sum += (Real)(float)x[j] * (Real)(float)w[j];
  return sum;
}

// A number from 0 up to 1 that depends on `i` alone.
__device__ float scatter(unsigned i) {
  i *= 2654435761u;
  return ((i ^ i >> 15) * 2246822519u >> 8) / 16777216.f;
}

// Whether element `i` holds one of the values that the kernel is run for, and no mask or the like.
__device__ bool matters(int shape, int i) {
  switch (shape) {
    case kMasked: case kAddedMask: case kInfiniteMask: case kSentinel: case kTwoSizes: return i % 4 == 0;
    case kOneScoreARow: return i % 1024 == 0;
    case kPadded: return i % 1024 < 100;
    case kSparse: return i % 5000 == 300;
    default: return true;
  }
}

// `s` is a sum of both signs. `decades` is half the range of sizes that the type can spare.
__device__ float shaped(int shape, int i, float s, float x, float decades, bool fast) {
  const auto spread = [=](int key) { return exp10f(decades * (2 * scatter(key) - 1)); };
  const bool is_score = matters(shape, i);
  switch (shape) {
    case kMasked: case kOneScoreARow: return is_score ? s : decades > 5 ? -1e30f : -65504.f;
    case kAddedMask: return is_score ? s : s - 10000.f;
    case kInfiniteMask: return is_score ? s : -INFINITY;
    case kSentinel: return is_score ? s * exp10f(-decades / 2) : -1.f;
    case kPadded: return is_score ? s : 30000.f;
    case kSparse: return is_score ? s : 0.f;
    case kRelu: return fmaxf(s, 0.f);
    case kGelu: return 0.5f * (5 * s) * (1 + erff(0.70710678f * (5 * s)));
    case kTwoSizes: return is_score ? s * exp10f(-decades) : s * 100;
    case kManyOrders: return (2 + x) * spread(i);
    case kSoftmax: return fast ? __expf(s * decades / 6) : expf(s * decades / 6);
    case kRowScales: return s * spread(i / 256);
    case kColumnScales: return s * spread(i % 251);
    case kCentred: return i % 2 ? s : (s + 8) - 8;
    case kSine: return fast ? __sinf(3 * x) : sinf(3 * x);
    default: return s;
  }
}

template <class T>
__global__ void outputs(T* y, const T* x, const T* w, int n, int shape, int route, int victim, float decades, float error) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  x += i * kTerms, w += i * kTerms;
  float s = route == kReordered     ? dot<float>(x, w, kTerms - 1, -2, kTerms / 2) + dot<float>(x, w, 0, 2, kTerms / 2)
            : route == kInDouble    ? dot<double>(x, w, 0, 1, kTerms)
            : route == kTermDropped ? dot<float>(x, w, 0, 1, kTerms - 1)
                                    : dot<float>(x, w, 0, 1, kTerms);
  const float first = x[route == kTermDropped];
  float value = shaped(shape, i, s, first, decades, route == kFastMath);
  if (route == kFastMath) value = __fdividef(value * 0.3f, 0.3f);
  if (matters(shape, i)) {
    if (route == kZeroed) value = 0;
    if (route == kSmallZeroed && fabsf(value) < 0.5f) value = 0;
    if (route == kScaled) value *= 1 + error;
  }
  y[i] = value;

  // One element is spoilt: the first from `victim` on that matters, and whose sum has not cancelled.
  if (route < kOneZeroed || i < victim || !matters(shape, i) || s < 1.5f) return;
  for (int earlier = i - 1; earlier >= victim; --earlier) {
    const int back = (i - earlier) * kTerms;
    if (matters(shape, earlier) && dot<float>(x - back, w - back, 0, 1, kTerms) >= 1.5f) return;
  }
  y[i] = route == kOneZeroed ? 0.f : route == kOneOff ? value * (1 + error) : NAN;
}
