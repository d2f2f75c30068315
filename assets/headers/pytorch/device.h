// What kernels use of PyTorch: its small floating-point types, accessors and atomics.
#pragma once
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <type_traits>

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#define C10_HOST __host__
#define C10_DEVICE __device__
#define C10_HOST_DEVICE __host__ __device__
#define C10_ALWAYS_INLINE inline __attribute__((always_inline))
#define C10_RESTRICT __restrict__
#define C10_UNUSED __attribute__((unused))
#define C10_LIKELY(condition) __builtin_expect(bool(condition), 1)
#define C10_UNLIKELY(condition) __builtin_expect(bool(condition), 0)
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_0 __launch_bounds__(256, 4)
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define CUDA_KERNEL_ASSERT(condition) \
  if (C10_UNLIKELY(!(condition))) __assert_fail(#condition, __FILE__, __LINE__, __func__);

namespace c10 {

// A 16-bit number that computes as a float.
template <class Native>
struct alignas(2) Narrow {
  unsigned short x;

  struct from_bits_t {};
  static constexpr C10_HOST_DEVICE from_bits_t from_bits() { return {}; }
  Narrow() = default;
  constexpr C10_HOST_DEVICE Narrow(unsigned short bits, from_bits_t) : x(bits) {}
  C10_HOST_DEVICE Narrow(float value) : Narrow(round(value, static_cast<Native*>(nullptr))) {}
  C10_HOST_DEVICE Narrow(const Native& value) : x(reinterpret_cast<const unsigned short&>(value)) {}
  C10_HOST_DEVICE operator Native() const { return reinterpret_cast<const Native&>(x); }
  C10_HOST_DEVICE operator float() const { return widen(reinterpret_cast<const Native&>(x)); }

 private:
  static C10_HOST_DEVICE __half round(float value, __half*) { return __float2half(value); }
  static C10_HOST_DEVICE __nv_bfloat16 round(float value, __nv_bfloat16*) { return __float2bfloat16(value); }
  static C10_HOST_DEVICE float widen(__half value) { return __half2float(value); }
  static C10_HOST_DEVICE float widen(__nv_bfloat16 value) { return __bfloat162float(value); }
};

// Types of their own, so that kernels have the symbols that they have with PyTorch.
struct Half : Narrow<__half> { using Narrow::Narrow; };
struct BFloat16 : Narrow<__nv_bfloat16> { using Narrow::Narrow; };

// With a float or a double the result is that type. With an integer it stays narrow.
template <class T, class Narrow>
using Mixed = std::enable_if_t<std::is_arithmetic<T>::value, std::conditional_t<std::is_integral<T>::value, Narrow, T>>;

#define WARPDIAL_OPERATOR(N, op)                                                                                  \
  inline C10_HOST_DEVICE N operator op(const N& a, const N& b) { return float(a) op float(b); }                   \
  template <class T>                                                                                              \
  C10_HOST_DEVICE Mixed<T, N> operator op(N a, T b) { return float(a) op(+Wide<T>(Mixed<T, N>(b))); }             \
  template <class T>                                                                                              \
  C10_HOST_DEVICE Mixed<T, N> operator op(T a, N b) { return +Wide<T>(Mixed<T, N>(a)) op float(b); }              \
  inline C10_HOST_DEVICE N& operator op##=(N& a, const N& b) { return a = a op b; }                               \
  inline C10_HOST_DEVICE float& operator op##=(float& a, const N& b) { return a op##= float(b); }
#define WARPDIAL_COMPARISON(N, op) \
  inline C10_HOST_DEVICE bool operator op(const N& a, const N& b) { return float(a) op float(b); } \
  template <class T, class = Mixed<T, N>>                                                          \
  C10_HOST_DEVICE bool operator op(const N& a, T b) { return float(a) op b; }                      \
  template <class T, class = Mixed<T, N>>                                                          \
  C10_HOST_DEVICE bool operator op(T a, const N& b) { return a op float(b); }
#define WARPDIAL_ARITHMETIC(N)                                                                    \
  WARPDIAL_OPERATOR(N, +) WARPDIAL_OPERATOR(N, -) WARPDIAL_OPERATOR(N, *) WARPDIAL_OPERATOR(N, /) \
  WARPDIAL_COMPARISON(N, <) WARPDIAL_COMPARISON(N, >) WARPDIAL_COMPARISON(N, ==)                  \
  WARPDIAL_COMPARISON(N, <=) WARPDIAL_COMPARISON(N, >=) WARPDIAL_COMPARISON(N, !=)                \
  inline C10_HOST_DEVICE N operator-(const N& a) { return -float(a); }                            \
  inline __device__ N __ldg(const N* place) { return N(::__ldg(&place->x), N::from_bits()); }
template <class T>
using Wide = std::common_type_t<T, float>;
WARPDIAL_ARITHMETIC(Half)
WARPDIAL_ARITHMETIC(BFloat16)

#define WARPDIAL_FLOAT8(Name, Native)                                                       \
  struct Name {                                                                             \
    uint8_t x;                                                                              \
    struct from_bits_t {};                                                                  \
    static constexpr C10_HOST_DEVICE from_bits_t from_bits() { return {}; }                 \
    Name() = default;                                                                       \
    constexpr C10_HOST_DEVICE Name(uint8_t bits, from_bits_t) : x(bits) {}                  \
    C10_HOST_DEVICE Name(float value) : x(Native(value).__x) {}                             \
    C10_HOST_DEVICE operator float() const { return float(reinterpret_cast<const Native&>(x)); } \
  };
WARPDIAL_FLOAT8(Float8_e4m3fn, __nv_fp8_e4m3)
WARPDIAL_FLOAT8(Float8_e5m2, __nv_fp8_e5m2)

template <class T>
struct alignas(2 * sizeof(T)) complex {
  using value_type = T;
  T real_ = 0, imag_ = 0;

  constexpr complex() = default;
  constexpr C10_HOST_DEVICE complex(T real, T imag = 0) : real_(real), imag_(imag) {}
  constexpr C10_HOST_DEVICE T real() const { return real_; }
  constexpr C10_HOST_DEVICE T imag() const { return imag_; }
  friend C10_HOST_DEVICE complex operator-(complex a) { return {-a.real_, -a.imag_}; }
  friend C10_HOST_DEVICE complex operator+(complex a, complex b) { return {a.real_ + b.real_, a.imag_ + b.imag_}; }
  friend C10_HOST_DEVICE complex operator+(complex a, T b) { return {a.real_ + b, a.imag_}; }
  friend C10_HOST_DEVICE complex operator-(complex a, complex b) { return {a.real_ - b.real_, a.imag_ - b.imag_}; }
  friend C10_HOST_DEVICE complex operator*(complex a, T b) { return {a.real_ * b, a.imag_ * b}; }
  friend C10_HOST_DEVICE complex operator*(T a, complex b) { return b * a; }
  friend C10_HOST_DEVICE complex operator*(complex a, complex b) {
    return {a.real_ * b.real_ - a.imag_ * b.imag_, a.real_ * b.imag_ + a.imag_ * b.real_};
  }
  template <class U> C10_HOST_DEVICE complex& operator+=(const U& b) { return *this = *this + b; }
  template <class U> C10_HOST_DEVICE complex& operator-=(const U& b) { return *this = *this - b; }
  template <class U> C10_HOST_DEVICE complex& operator*=(const U& b) { return *this = *this * b; }
};

}  // namespace c10

namespace std {
template <class T>
C10_HOST_DEVICE c10::complex<T> conj(c10::complex<T> z) { return {z.real_, -z.imag_}; }

#define WARPDIAL_LIMITS(T, least, most, step, infinite)                               \
  template <>                                                                         \
  struct numeric_limits<c10::T> {                                                     \
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, has_infinity = infinite != 0; \
    static constexpr c10::T min() { return {least, c10::T::from_bits()}; }            \
    static constexpr c10::T max() { return {most, c10::T::from_bits()}; }             \
    static constexpr c10::T lowest() { return {most | 1 << (8 * sizeof(c10::T) - 1), c10::T::from_bits()}; } \
    static constexpr c10::T epsilon() { return {step, c10::T::from_bits()}; }         \
    static constexpr c10::T infinity() { return {infinite, c10::T::from_bits()}; }    \
  };
WARPDIAL_LIMITS(Half, 0x0400, 0x7bff, 0x1400, 0x7c00)
WARPDIAL_LIMITS(BFloat16, 0x0080, 0x7f7f, 0x3c00, 0x7f80)
WARPDIAL_LIMITS(Float8_e4m3fn, 0x08, 0x7e, 0x20, 0)
WARPDIAL_LIMITS(Float8_e5m2, 0x04, 0x7b, 0x34, 0x7c)
}  // namespace std

namespace at {
using namespace c10;

template <class T>
using opmath_type = std::conditional_t<std::is_class<T>::value, float, T>;
template <class T, bool kOnGpu>
using acc_type = std::conditional_t<std::is_integral<T>::value, int64_t, opmath_type<T>>;
template <class T>
C10_HOST_DEVICE T ceil_div(T a, T b) { return (a + b - 1) / b; }
template <class T>
C10_HOST_DEVICE T round_up(T a, T b) { return ceil_div(a, b) * b; }

template <class T>
struct DefaultPtrTraits { using PtrType = T*; };
template <class T>
struct RestrictPtrTraits { using PtrType = T* __restrict__; };

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
struct TensorAccessor {
  typename Traits<T>::PtrType data_;
  const Index *sizes_, *strides_;

  C10_HOST_DEVICE Index size(Index i) const { return sizes_[i]; }
  C10_HOST_DEVICE Index stride(Index i) const { return strides_[i]; }
  C10_HOST_DEVICE T* data() const { return data_; }
  template <size_t M = N, std::enable_if_t<M == 1, int> = 0>
  C10_HOST_DEVICE T& operator[](Index i) const { return data_[strides_[0] * i]; }
  template <size_t M = N, std::enable_if_t<M != 1, int> = 0>
  C10_HOST_DEVICE TensorAccessor<T, M - 1, Traits, Index> operator[](Index i) const {
    return {data_ + strides_[0] * i, sizes_ + 1, strides_ + 1};
  }
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
struct GenericPackedTensorAccessor {
  typename Traits<T>::PtrType data_;
  Index sizes_[N], strides_[N];

  C10_HOST_DEVICE Index size(Index i) const { return sizes_[i]; }
  C10_HOST_DEVICE Index stride(Index i) const { return strides_[i]; }
  C10_HOST_DEVICE T* data() const { return data_; }
  C10_HOST_DEVICE decltype(auto) operator[](Index i) const {
    return TensorAccessor<T, N, Traits, Index>{data_, sizes_, strides_}[i];
  }
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;

namespace cuda {
template <class T>
C10_HOST_DEVICE T ATenCeilDiv(T a, T b) { return ceil_div(a, b); }
}  // namespace cuda
}  // namespace at

inline __device__ at::Half atomicAdd(at::Half* place, at::Half value) {
  return atomicAdd(reinterpret_cast<__half*>(place), value.operator __half());
}
inline __device__ at::BFloat16 atomicAdd(at::BFloat16* place, at::BFloat16 value) {
  return atomicAdd(reinterpret_cast<__nv_bfloat16*>(place), value.operator __nv_bfloat16());
}
inline __device__ int64_t atomicAdd(int64_t* place, int64_t value) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(place), static_cast<unsigned long long>(value));
}
template <class T, class U>
__device__ T gpuAtomicAdd(T* place, U value) { return atomicAdd(place, T(value)); }
template <class T>
__device__ c10::complex<T> gpuAtomicAdd(c10::complex<T>* place, c10::complex<T> value) {
  return {atomicAdd(&place->real_, value.real_), atomicAdd(&place->imag_, value.imag_)};
}
template <class T, class U>
__device__ void gpuAtomicAddNoReturn(T* place, U value) { gpuAtomicAdd(place, value); }
