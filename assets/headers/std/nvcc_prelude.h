// What nvcc gives a source that includes nothing. Every other stand-in includes this, so it must stay cheap.
// The types are those that libcu++ declares under NVRTC, since both may meet in one file.
#pragma once

typedef signed char int8_t, int_least8_t, int_fast8_t;
typedef unsigned char uint8_t, uint_least8_t, uint_fast8_t;
typedef short int16_t, int_least16_t, int_fast16_t;
typedef unsigned short uint16_t, uint_least16_t, uint_fast16_t, ushort;
typedef int int32_t, int_least32_t, int_fast32_t;
typedef unsigned uint32_t, uint_least32_t, uint_fast32_t, uint;
typedef long long int64_t, int_least64_t, int_fast64_t, intptr_t, intmax_t;
typedef unsigned long long uint64_t, uint_least64_t, uint_fast64_t, uintptr_t, uintmax_t;
typedef unsigned long ulong;
typedef long ssize_t;

#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define CHAR_MIN ((char)-1 < 0 ? SCHAR_MIN : 0)
#define CHAR_MAX ((char)-1 < 0 ? SCHAR_MAX : UCHAR_MAX)
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295U
#define LONG_MIN (-LONG_MAX - 1L)
#define LONG_MAX 9223372036854775807L
#define ULONG_MAX 18446744073709551615UL
#define LLONG_MIN (-LLONG_MAX - 1LL)
#define LLONG_MAX 9223372036854775807LL
#define ULLONG_MAX 18446744073709551615ULL

#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LLONG_MIN
#define INT64_MAX LLONG_MAX
#define UINT64_MAX ULLONG_MAX
#define INTPTR_MIN LLONG_MIN
#define INTPTR_MAX LLONG_MAX
#define UINTPTR_MAX ULLONG_MAX
#define INTMAX_MIN LLONG_MIN
#define INTMAX_MAX LLONG_MAX
#define UINTMAX_MAX ULLONG_MAX
#define PTRDIFF_MIN LONG_MIN
#define PTRDIFF_MAX LONG_MAX
#define SIZE_MAX ULONG_MAX
#define INT8_C(n) n
#define UINT8_C(n) n
#define INT16_C(n) n
#define UINT16_C(n) n
#define INT32_C(n) n
#define UINT32_C(n) n##U
#define INT64_C(n) n##LL
#define UINT64_C(n) n##ULL

#define FLT_RADIX 2
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_MIN_EXP (-125)
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MAX_10_EXP 38
#define FLT_TRUE_MIN 1.4012984643248171e-45F
#define FLT_MIN 1.1754943508222875e-38F
#define FLT_MAX 3.4028234663852886e+38F
#define FLT_EPSILON 1.1920928955078125e-7F
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_MIN_EXP (-1021)
#define DBL_MAX_EXP 1024
#define DBL_MIN_10_EXP (-307)
#define DBL_MAX_10_EXP 308
#define DBL_TRUE_MIN 4.9406564584124654e-324
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e+308
#define DBL_EPSILON 2.2204460492503131e-16

#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
#define INFINITY (__builtin_bit_cast(float, 0x7f800000))
#define NAN (__builtin_bit_cast(float, 0x7fc00000))
#else
#define INFINITY (1.0f / 0.0f)
#define NAN (__int_as_float(0x7fc00000))
#endif
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define MAXFLOAT FLT_MAX
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401

#define RAND_MAX INT_MAX
#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
#endif

namespace std {
typedef decltype(nullptr) nullptr_t;
using ::size_t; using ::ptrdiff_t; using ::intptr_t; using ::uintptr_t; using ::intmax_t; using ::uintmax_t;
using ::malloc; using ::free; using ::memcpy; using ::memset; using ::printf; using ::clock; using ::clock_t;

#define WARPDIAL_WIDTH(n) \
  using ::int##n##_t; using ::int_least##n##_t; using ::int_fast##n##_t; \
  using ::uint##n##_t; using ::uint_least##n##_t; using ::uint_fast##n##_t;
WARPDIAL_WIDTH(8) WARPDIAL_WIDTH(16) WARPDIAL_WIDTH(32) WARPDIAL_WIDTH(64)
#undef WARPDIAL_WIDTH

// NVRTC has the functions themselves built in, with their overloads for float.
using ::abs; using ::labs; using ::llabs; using ::isnan; using ::isinf; using ::isfinite; using ::signbit;
#define WARPDIAL_MATH(a, b, c, d) \
  using ::a; using ::a##f; using ::b; using ::b##f; using ::c; using ::c##f; using ::d; using ::d##f;
WARPDIAL_MATH(sin, cos, tan, atan2) WARPDIAL_MATH(asin, acos, atan, hypot) WARPDIAL_MATH(sinh, cosh, tanh, pow)
WARPDIAL_MATH(asinh, acosh, atanh, cbrt) WARPDIAL_MATH(exp, exp2, expm1, sqrt) WARPDIAL_MATH(log, log2, log10, log1p)
WARPDIAL_MATH(erf, erfc, lgamma, tgamma) WARPDIAL_MATH(ceil, floor, trunc, nearbyint)
WARPDIAL_MATH(round, lround, llround, fabs) WARPDIAL_MATH(rint, lrint, llrint, fma)
WARPDIAL_MATH(fmin, fmax, fdim, copysign) WARPDIAL_MATH(fmod, remainder, remquo, modf)
WARPDIAL_MATH(frexp, ldexp, scalbn, scalbln) WARPDIAL_MATH(logb, ilogb, nextafter, nan)
#undef WARPDIAL_MATH
}  // namespace std
