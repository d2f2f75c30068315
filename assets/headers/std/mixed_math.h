// C++ computes a function of a float and an integer in double, and so does nvcc. NVRTC computes it in float.
// These overloads give NVRTC's own result, with a warning by which warpdial learns of each such call.
// The names are reserved ones, so that no macro of the user's replaces them.
#pragma once
#if __cplusplus >= 201103L

#define WARPDIAL_MIXED [[deprecated("warpdial: mixed math")]] __device__

namespace warpdial_mixed {
// It has a `__result` if the types are floats and integers, with at least one of each.
template <int _Floats, int _Integers, class... _Types> struct __mix {};
template <int _Floats, int _Integers> struct __mix<_Floats, _Integers> { typedef float __result; };
template <int _Floats> struct __mix<_Floats, 0> {};
template <int _Integers> struct __mix<0, _Integers> {};
template <int _Floats, int _Integers, class... _Rest>
struct __mix<_Floats, _Integers, float, _Rest...> : __mix<_Floats + 1, _Integers, _Rest...> {};
#define WARPDIAL_INTEGER(type) \
  template <int _Floats, int _Integers, class... _Rest> \
  struct __mix<_Floats, _Integers, type, _Rest...> : __mix<_Floats, _Integers + 1, _Rest...> {};
#define WARPDIAL_INTEGERS(type) WARPDIAL_INTEGER(signed type) WARPDIAL_INTEGER(unsigned type)
WARPDIAL_INTEGER(bool) WARPDIAL_INTEGER(char) WARPDIAL_INTEGERS(char) WARPDIAL_INTEGERS(short)
WARPDIAL_INTEGERS(int) WARPDIAL_INTEGERS(long) WARPDIAL_INTEGERS(long long)
}  // namespace warpdial_mixed

#define WARPDIAL_OF_TWO(name) \
  template <class _Ta, class _Tb> \
  WARPDIAL_MIXED typename warpdial_mixed::__mix<0, 0, _Ta, _Tb>::__result name(_Ta __a, _Tb __b) { \
    return name##f(__a, __b); \
  }
WARPDIAL_OF_TWO(pow) WARPDIAL_OF_TWO(fmin) WARPDIAL_OF_TWO(fmax) WARPDIAL_OF_TWO(fmod) WARPDIAL_OF_TWO(atan2)
WARPDIAL_OF_TWO(hypot) WARPDIAL_OF_TWO(fdim) WARPDIAL_OF_TWO(remainder) WARPDIAL_OF_TWO(nextafter)
WARPDIAL_MIXED float pow(float, int);
template <class _Ta, class _Tb, class _Tc>
WARPDIAL_MIXED typename warpdial_mixed::__mix<0, 0, _Ta, _Tb, _Tc>::__result fma(_Ta __a, _Tb __b, _Tc __c) {
  return fmaf(__a, __b, __c);
}

#undef WARPDIAL_MIXED
#undef WARPDIAL_INTEGER
#undef WARPDIAL_INTEGERS
#undef WARPDIAL_OF_TWO
#endif
