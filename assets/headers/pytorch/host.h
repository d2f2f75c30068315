// Enough of PyTorch's host side for an extension's launchers to compile, and so to instantiate their kernels.
// Nothing here ever runs, so nothing is defined. WARPDIAL_FUNCTIONS and WARPDIAL_METHODS list what else the source calls.
#include <warpdial_pytorch_device.h>

#include <array>
#include <cstring>
#include <functional>
#include <iostream>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>
#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#endif

#define TORCH_API
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 5
#define TORCH_CHECK(...) {}
#define STD_TORCH_CHECK(...) {}
#define TORCH_CHECK_VALUE(...) {}
#define TORCH_CHECK_NOT_IMPLEMENTED(...) {}
#define TORCH_CHECK_EQ(...) {}
#define TORCH_CHECK_GE(...) {}
#define TORCH_CHECK_GT(...) {}
#define TORCH_CHECK_LE(...) {}
#define TORCH_CHECK_LT(...) {}
#define TORCH_CHECK_NE(...) {}
#define TORCH_INTERNAL_ASSERT(...) {}
#define TORCH_WARN(...) {}
#define TORCH_WARN_ONCE(...) {}
#define AT_ASSERT(...) {}
#define AT_ASSERTM(...) {}
#define AT_ERROR(...) { throw 0; }
#define AT_CUDA_CHECK(...) { (void)(__VA_ARGS__); }
#define C10_CUDA_CHECK AT_CUDA_CHECK
#define STD_CUDA_CHECK AT_CUDA_CHECK
#define TORCH_CUDABLAS_CHECK AT_CUDA_CHECK
#define THCudaCheck AT_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() {}

// A template that is never instantiated swallows the block that follows.
#define WARPDIAL_JOIN_(a, b) a##b
#define WARPDIAL_JOIN(a, b) WARPDIAL_JOIN_(a, b)
#define PYBIND11_MODULE(name, m) template <class Module> void WARPDIAL_JOIN(warpdial_module, __LINE__)(Module& m)
#define TORCH_LIBRARY(name, m) PYBIND11_MODULE(name, m)
#define TORCH_LIBRARY_FRAGMENT(name, m) PYBIND11_MODULE(name, m)
#define TORCH_LIBRARY_IMPL(name, key, m) PYBIND11_MODULE(name, m)
#define STABLE_TORCH_LIBRARY_IMPL TORCH_LIBRARY_IMPL
#define TORCH_BOX(function) function
#define TORCH_FN(function) function
#define TORCH_SELECTIVE_NAME(name) name

// The C++ type, its ScalarType, and its names as a constant.
#define WARPDIAL_TYPES(F)                                                                                     \
  F(uint8_t, Byte, kUInt8) F(int8_t, Char, kInt8) F(int16_t, Short, kInt16) F(int, Int, kInt32)               \
  F(int64_t, Long, kInt64) F(c10::Half, Half, kFloat16) F(float, Float, kFloat32) F(double, Double, kFloat64) \
  F(bool, Bool, kBoolean) F(c10::BFloat16, BFloat16, kBF16) F(c10::Float8_e4m3fn, Float8_e4m3fn, kE4M3)       \
  F(c10::Float8_e5m2, Float8_e5m2, kE5M2) F(uint16_t, UInt16, kU16) F(uint32_t, UInt32, kU32)               \
  F(uint64_t, UInt64, kU64) F(c10::complex<float>, ComplexFloat, kC64) F(c10::complex<double>, ComplexDouble, kC128)

struct cublasContext;

namespace c10 {
#define WARPDIAL_NAME(T, Name, Sized) Name,
enum class ScalarType : int8_t { WARPDIAL_TYPES(WARPDIAL_NAME) Undefined };
template <ScalarType>
struct TypeOf;
template <class>
struct CppTypeToScalarType;
#define WARPDIAL_CONSTANTS(T, Name, Sized)                            \
  constexpr ScalarType k##Name = ScalarType::Name, Sized = k##Name;   \
  template <>                                                         \
  struct TypeOf<ScalarType::Name> { using type = T; };                \
  template <>                                                         \
  struct CppTypeToScalarType<T> : std::integral_constant<ScalarType, k##Name> {};
WARPDIAL_TYPES(WARPDIAL_CONSTANTS)
namespace impl {
template <ScalarType kType>
using ScalarTypeToCPPType = TypeOf<kType>;
template <ScalarType kType>
using ScalarTypeToCPPTypeT = typename TypeOf<kType>::type;
}  // namespace impl
enum class DeviceType { CPU, CUDA };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;
enum class MemoryFormat { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
using DeviceIndex = int8_t;
using std::nullopt;
using std::optional;

struct IntArrayRef : std::vector<int64_t> {
  template <class... Any> IntArrayRef(const Any&...);
  std::vector<int64_t> vec() const;
};

struct Guard {
  template <class... Any> Guard(const Any&...);
};
using DeviceGuard = Guard;
using OptionalDeviceGuard = Guard;
const char* toString(ScalarType);
size_t elementSize(ScalarType);
std::ostream& operator<<(std::ostream&, ScalarType);
std::ostream& operator<<(std::ostream&, const IntArrayRef&);

namespace cuda {
using CUDAGuard = Guard;
using OptionalCUDAGuard = Guard;
using CUDAStreamGuard = Guard;
struct CUDAStream {
  operator cudaStream_t() const;
  cudaStream_t stream() const;
};
CUDAStream getCurrentCUDAStream(int device = -1);
CUDAStream getDefaultCUDAStream(int device = -1);
int current_device();
}  // namespace cuda
}  // namespace c10

namespace at {
// A braced list of sizes cannot be deduced, so it gets an overload of its own.
#define WARPDIAL_CALLABLE(name, qualifier)                         \
  template <class... Any> Tensor name(const Any&...) qualifier;    \
  template <class... Any> Tensor name(std::initializer_list<Size>, const Any&...) qualifier;
#define WARPDIAL_METHOD(name) WARPDIAL_CALLABLE(name, const)
#define WARPDIAL_FUNCTION(name) WARPDIAL_CALLABLE(name, )

struct Size {
  template <class Any> Size(const Any&);
};

// It also serves as a tensor's options, type and device, which are only handed on.
struct Tensor {
  template <class... Any> explicit Tensor(const Any&...);
  Tensor();
  Tensor(DeviceType);
  Tensor(ScalarType);
  operator ScalarType() const;
  explicit operator bool() const;

  template <class T = void> T* data_ptr() const;
  template <class T = void> T* mutable_data_ptr() const;
  template <class T = void> const T* const_data_ptr() const;
  template <class T> T* data() const;
  Tensor data() const;
  template <class T> T item() const;
  template <class T, size_t N> TensorAccessor<T, N> accessor() const;
  template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
  GenericPackedTensorAccessor<T, N, Traits, Index> packed_accessor() const;
  template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor32<T, N, Traits> packed_accessor32() const;
  template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor64<T, N, Traits> packed_accessor64() const;

  int64_t size(int64_t) const, stride(int64_t) const, dim() const, ndimension() const, numel() const;
  int64_t element_size() const, itemsize() const, nbytes() const, get_device() const, get_device_index() const, index() const;
  IntArrayRef sizes() const, strides() const;
  ScalarType scalar_type() const, scalarType() const;
  bool defined() const, is_cuda() const, is_cpu() const, is_contiguous(MemoryFormat = MemoryFormat::Contiguous) const;
  template <class Any> Tensor operator[](const Any&) const;
  WARPDIAL_METHOD(index)
  WARPDIAL_METHODS(WARPDIAL_METHOD)
};
using TensorOptions = Tensor;
using Device = Tensor;
using TensorList = std::vector<Tensor>;
using Dtype = ScalarType;

#define WARPDIAL_TENSOR_OPERATOR(op)                                \
  template <class Any> Tensor operator op(const Tensor&, const Any&); \
  template <class Any> Tensor operator op##=(const Tensor&, const Any&);
WARPDIAL_TENSOR_OPERATOR(+) WARPDIAL_TENSOR_OPERATOR(-) WARPDIAL_TENSOR_OPERATOR(*) WARPDIAL_TENSOR_OPERATOR(/)
std::ostream& operator<<(std::ostream&, const Tensor&);
WARPDIAL_FUNCTION(device_of) WARPDIAL_FUNCTION(device) WARPDIAL_FUNCTION(min) WARPDIAL_FUNCTION(max)
WARPDIAL_FUNCTIONS(WARPDIAL_FUNCTION)

using CheckedFrom = const char*;
using TensorArg = Guard;
void checkAllSameGPU(CheckedFrom, std::initializer_list<TensorArg>);
void checkAllSameType(CheckedFrom, std::initializer_list<TensorArg>);

namespace cuda {
using namespace c10::cuda;
cudaDeviceProp* getCurrentDeviceProperties();
cudaDeviceProp* getDeviceProperties(int device);
int warp_size();
struct ::cublasContext* getCurrentCUDABlasHandle();
}  // namespace cuda
}  // namespace at

namespace torch {
using namespace at;
namespace cuda = at::cuda;
namespace headeronly = at;
namespace stable {
using namespace at;
namespace accelerator = at;
}  // namespace stable
}  // namespace torch

// Such as sort and max give a tuple of tensors.
namespace std {
template <size_t> at::Tensor get(const at::Tensor&);
}

namespace pybind11 {
struct arg {
  arg(const char*);
  template <class Any> arg operator=(const Any&);
};
}  // namespace pybind11
namespace py = pybind11;

#define AT_DISPATCH_SWITCH(type, name, ...) [&] { switch (c10::ScalarType(type)) { __VA_ARGS__ default: throw 0; } }()
#define AT_PRIVATE_CASE_TYPE_USING_HINT(scalar, alias, ...) \
  case scalar: { using alias = typename c10::TypeOf<scalar>::type; return __VA_ARGS__(); }
#define AT_DISPATCH_CASE(scalar, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(scalar, scalar_t, __VA_ARGS__)
#define THO_DISPATCH_SWITCH AT_DISPATCH_SWITCH
#define THO_DISPATCH_CASE AT_DISPATCH_CASE
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) AT_DISPATCH_CASE(at::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(at::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) AT_DISPATCH_CASE(at::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(at::kBFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)                                                                              \
  AT_DISPATCH_CASE(at::kByte, __VA_ARGS__) AT_DISPATCH_CASE(at::kChar, __VA_ARGS__) AT_DISPATCH_CASE(at::kInt, __VA_ARGS__) \
  AT_DISPATCH_CASE(at::kLong, __VA_ARGS__) AT_DISPATCH_CASE(at::kShort, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

#define WARPDIAL_DISPATCH(set, type, name, ...) AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##set(__VA_ARGS__))
#define WARPDIAL_DISPATCH1(set, a, type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##set(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define WARPDIAL_DISPATCH2(set, a, b, type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##set(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__) AT_DISPATCH_CASE(b, __VA_ARGS__))
#define WARPDIAL_DISPATCH3(set, a, b, c, type, name, ...)                                               \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##set(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__)   \
                     AT_DISPATCH_CASE(b, __VA_ARGS__) AT_DISPATCH_CASE(c, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES(...) WARPDIAL_DISPATCH(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) WARPDIAL_DISPATCH1(FLOATING_TYPES, at::kHalf, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) WARPDIAL_DISPATCH1(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) WARPDIAL_DISPATCH2(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(...) WARPDIAL_DISPATCH3(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) WARPDIAL_DISPATCH(REDUCED_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) WARPDIAL_DISPATCH(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(...) WARPDIAL_DISPATCH1(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) WARPDIAL_DISPATCH(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) WARPDIAL_DISPATCH1(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) WARPDIAL_DISPATCH2(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(...) WARPDIAL_DISPATCH3(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INDEX_TYPES(type, name, ...)                                           \
  AT_DISPATCH_SWITCH(type, name, AT_PRIVATE_CASE_TYPE_USING_HINT(at::kInt, index_t, __VA_ARGS__) \
                     AT_PRIVATE_CASE_TYPE_USING_HINT(at::kLong, index_t, __VA_ARGS__))
