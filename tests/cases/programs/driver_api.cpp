// Two modules from PTX have a kernel of one name. The second gets its arguments in one buffer.
#include <cuda.h>

#include <cstdio>
#include <string>

CUfunction load(const char* value) {
  std::string ptx = R"(.version 8.0
.target sm_80
.address_size 64
.visible .entry put(.param .u64 out, .param .u32 index) {
  .reg .b32 %r; .reg .b64 %p, %o; .reg .f32 %f;
  ld.param.u64 %p, [out]; ld.param.u32 %r, [index];
  cvta.to.global.u64 %p, %p; mul.wide.u32 %o, %r, 4; add.s64 %p, %p, %o;
  mov.f32 %f, )" + std::string(value) + "; st.global.f32 [%p], %f; ret; }";
  CUmodule module;
  CUfunction function;
  cuModuleLoadData(&module, ptx.c_str());
  cuModuleGetFunction(&function, module, "put");
  return function;
}

int main() {
  CUcontext context;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  CUfunction one = load("1.0"), two = load("2.0");
  struct { CUdeviceptr out; unsigned index; } packed{};
  cuMemAlloc(&packed.out, 8);
  void* arguments[] = {&packed.out, &packed.index};
  cuLaunchKernel(one, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
  packed.index = 1;
  size_t size = 12;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  for (int launch = 0; launch < 9; ++launch) cuLaunchKernel(two, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);
  float out[2];
  cuMemcpyDtoH(out, packed.out, sizeof out);
  std::printf("out %g %g\n", out[0], out[1]);
}
