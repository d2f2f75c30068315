// A PyTorch extension. Its first launcher instantiates `scale`; its second needs more of PyTorch than a stand-in has.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

template <typename scalar_t>
__global__ void scale(torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits> x, const scalar_t* by) {
  x[blockIdx.x][threadIdx.x] = 2 * x[blockIdx.x][threadIdx.x] * by[threadIdx.x] + 0.5f;
}

template <int N> __global__ void fill(float* x) { x[threadIdx.x] = N; }

torch::Tensor forward(torch::Tensor x, c10::optional<torch::Tensor> by) {
  TORCH_CHECK(x.device().is_cuda(), "x must be on a GPU");
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  auto factors = by.has_value() ? by.value().contiguous() : torch::ones({x.size(1)}, x.options().dtype(torch::kFloat32));
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "scale", ([&] {
    scale<scalar_t><<<x.size(0), x.size(1), 0, at::cuda::getCurrentCUDAStream()>>>(
        x.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>(), factors.data_ptr<scalar_t>());
  }));
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return x.view({-1});
}

void reset(torch::Tensor x) {
  torch::autograd::AutoGradMode off(false);
  fill<1><<<1, x.numel()>>>(x.data_ptr<float>());
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("forward", &forward, py::arg("x"), py::arg("by") = c10::nullopt);
  m.def("reset", &reset);
}
