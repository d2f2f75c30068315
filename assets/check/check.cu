// The kernels that check a launch. check.ptx is made from this file by make-ptx.sh, and the driver compiles it.
// src/gpu/worker/checker/kernels.rs holds the host's side of Counters and of each parameter list.
typedef unsigned long long u64;

// One for each buffer, zeroed before use. A "least" is kept as the greatest complement.
struct Counters {
  u64 wrong, unwritten, nans, untouched, least_wrong, worst_abs, worst_rel, worst_ulp;
  u64 digest, strays_before, strays_after, least_stray_after, unchanged, excused;
};

// A binade is the values from one power of two up to the next. They are numbered as a double's exponent is.
constexpr int kBinades = 2048;

enum Kind { kUnsigned, kSigned, kFloat, kFloatWithoutInfinity };

#define EACH(i, count) \
  _Pragma("unroll 1") for (u64 i = blockIdx.x * (u64)blockDim.x + threadIdx.x; i < (count); i += gridDim.x * (u64)blockDim.x)

__device__ void add(u64* total, u64 value) {
  _Pragma("unroll 1") for (int lane = 16; lane; lane /= 2) value += __shfl_down_sync(~0u, value, lane);
  if (threadIdx.x % 32 == 0 && value) atomicAdd(total, value);
}

__device__ void raise(u64* greatest, u64 value) {
  if (value > *(volatile u64*)greatest) atomicMax(greatest, value);
}

__device__ u64 load(const void* data, u64 i, u64 size) {
  return size == 4   ? ((const unsigned*)data)[i]
         : size == 2 ? ((const unsigned short*)data)[i]
         : size == 1 ? ((const unsigned char*)data)[i]
                     : ((const u64*)data)[i];
}

__device__ void store(void* data, u64 i, u64 size, u64 bits) {
  if (size == 2) ((unsigned short*)data)[i] = bits;
  if (size == 4) ((unsigned*)data)[i] = bits;
  if (size == 8) ((u64*)data)[i] = bits;
}

__device__ int binade(double value) { return __double_as_longlong(value) >> 52 & (kBinades - 1); }

__device__ u64 mix(u64 bits) {
  bits *= 0xbf58476d1ce4e5b9ull;
  return (bits ^ bits >> 29) * 0x94d049bb133111ebull;
}

__device__ double power_of_two(int exponent) { return __longlong_as_double((u64)(1023 + exponent) << 52); }

__device__ double decode(u64 bits, int width, int fraction, u64 kind) {
  if (kind == kUnsigned) return bits;
  if (kind == kSigned) return (long long)(bits << (64 - width)) >> (64 - width);
  if (width == 64) return __longlong_as_double(bits);
  if (width == 32) return __uint_as_float(bits);
  const unsigned ones = (1u << (width - 1)) - 1, magnitude = bits & ones, top = ones >> fraction;
  const unsigned exponent = magnitude >> fraction, tail = magnitude & ((1u << fraction) - 1);
  const bool special = kind == kFloat ? exponent == top : magnitude == ones;
  const double value = special ? __longlong_as_double(0x7ffull << 52 | (u64)(tail != 0) << 51)
                               : (tail | (exponent != 0) << fraction) *
                                     power_of_two((int)max(exponent, 1u) - (int)(top / 2) - fraction);
  return bits > ones ? -value : value;
}

// A value's place among all the values of its type, in rising order.
__device__ u64 place(u64 bits, int width, u64 kind) {
  const u64 sign = 1ull << (width - 1);
  if (kind == kUnsigned) return bits;
  if (kind == kSigned) return bits ^ sign;
  return bits & sign ? sign - (bits ^ sign) : sign + bits;
}

// Sorts by the error, with the index in the low 40 bits. The host reads the exact figures at that index.
__device__ u64 ranked(float error, u64 i) { return (u64)((__float_as_uint(error) >> 7) + 1) << 40 | i; }

// These may be null: `before`, what the output held before the launch; `scales`, one for each binade of `want`;
// `excuses`, a flag for each element; and `moved`, the output for nudged inputs, with which flags are set.
extern "C" __global__ void compare(Counters* counters, const void* got, const void* want, u64 count, u64 size, u64 fraction,
                                   u64 kind, u64 poisoned, u64 poison, const void* before, double abs, double rel,
                                   u64 ulp, const double* scales, bool* excuses, const void* moved, double share) {
  const int width = 8 * size;
  const float infinity = __uint_as_float(0x7f800000);
  u64 wrong = 0, unwritten = 0, nans = 0, untouched = 0, unchanged = 0, excused = 0;
  u64 least = 0, worst_abs = 0, worst_rel = 0, worst_ulp = 0;
  EACH(i, count) {
    const u64 got_bits = load(got, i, size), want_bits = load(want, i, size);
    const bool missing = poisoned && got_bits == poison, spare = poisoned && want_bits == poison;
    const double x = decode(got_bits, width, fraction, kind), y = decode(want_bits, width, fraction, kind);
    unchanged += before ? got_bits == load(before, i, size) : missing;
    if (missing && spare) {
      ++untouched;
    } else if (x != x && y != y && missing == spare) {
      ++nans;
    } else if (got_bits != want_bits) {
      const u64 a = place(got_bits, width, kind), b = place(want_bits, width, kind), steps = a > b ? a - b : b - a;
      const bool finite = x - x == 0 && y - y == 0;
      const double distance = kind < kFloat ? (double)steps : fabs(x - y);
      const double allowed = abs + rel * fabs(y) + (scales ? rel * scales[binade(y)] : 0);
      if (missing || !finite || (distance > allowed && steps > ulp)) {
        if (moved && finite) {
          const double movement = fabs(decode(load(moved, i, size), width, fraction, kind) - x);
          if (movement - movement == 0 && distance <= share * movement) excuses[i] = true;
        }
        if (excuses && excuses[i]) {
          ++excused;
        } else {
          ++wrong;
          unwritten += missing;
          least = max(least, ~i);
        }
      }
      if (steps && !missing) {
        // Scaled by a power of two first, so that doubles outside a float's range still give their ratio.
        const double scale = power_of_two(1023 - (int)min(__double_as_longlong(fabs(y)) >> 52, 2045ll));
        worst_abs = max(worst_abs, ranked(finite ? (float)distance : infinity, i));
        if (y != 0) worst_rel = max(worst_rel, ranked(finite ? __fdividef(distance * scale, fabs(y) * scale) : infinity, i));
        worst_ulp = max(worst_ulp, ranked(finite ? (float)steps : infinity, i));
      }
    }
  }
  add(&counters->wrong, wrong);
  add(&counters->unwritten, unwritten);
  add(&counters->nans, nans);
  add(&counters->untouched, untouched);
  add(&counters->unchanged, unchanged);
  add(&counters->excused, excused);
  raise(&counters->least_wrong, least);
  raise(&counters->worst_abs, worst_abs);
  raise(&counters->worst_rel, worst_rel);
  raise(&counters->worst_ulp, worst_ulp);
}

// Adds to `counts` how many of the values lie in each binade.
extern "C" __global__ void histogram(u64* counts, const void* values, u64 count, u64 size, u64 fraction, u64 kind) {
  __shared__ unsigned own[kBinades];
  for (int b = threadIdx.x; b < kBinades; b += blockDim.x) own[b] = 0;
  __syncthreads();
  EACH(i, count) atomicAdd(&own[binade(decode(load(values, i, size), 8 * size, fraction, kind))], 1);
  __syncthreads();
  for (int b = threadIdx.x; b < kBinades; b += blockDim.x) {
    if (own[b]) atomicAdd(&counts[b], (u64)own[b]);
  }
}

// Moves each normal float towards zero by a random number of steps under `steps`, which is a power of two.
// An odd `run` takes the steps that the run before it left, so that the two move a sum in opposite ways.
extern "C" __global__ void nudge(void* to, const void* from, u64 count, u64 size, u64 fraction, u64 steps, u64 seed, u64 run) {
  const u64 top = ((1ull << (8 * size - 1)) - 1) >> fraction;
  EACH(i, count) {
    const u64 bits = load(from, i, size), exponent = bits >> fraction & top;
    const u64 random = mix(mix(seed + run / 2) + i * 0x9e3779b97f4a7c15ull) >> 12;
    const u64 taken = (run % 2 ? ~random : random) & (steps - 1);
    store(to, i, size, exponent == 0 || exponent == top ? bits : bits - taken);
  }
}

// A checksum, which tells whether an input was written to.
// The first `skipped` bytes of the first word belong to another buffer.
extern "C" __global__ void digest(Counters* counters, const u64* words, u64 count, u64 skipped) {
  u64 sum = 0;
  EACH(i, count) sum += mix((words[i] >> (i ? 0 : 8 * skipped)) + i * 0x9e3779b97f4a7c15ull);
  add(&counters->digest, sum);
}

// Counts the bytes that no longer hold `word`, in the zones of `zone` bytes on both sides of a buffer.
extern "C" __global__ void guards(Counters* counters, const unsigned char* start, u64 bytes, u64 zone, u64 word) {
  const auto changed = [=](const unsigned char* at) { return *at != (unsigned char)(word >> (u64)at % 4 * 8); };
  u64 before = 0, after = 0;
  EACH(i, zone) {
    before += changed(start - 1 - i);
    if (changed(start + bytes + i)) {
      ++after;
      raise(&counters->least_stray_after, ~i);
    }
  }
  add(&counters->strays_before, before);
  add(&counters->strays_after, after);
}
