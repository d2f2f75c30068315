// Answers occupancy questions with NVIDIA's own headers, for the test in src/analysis/occupancy/tests.rs.
// Each line in is `target threads registers static_shared dynamic_shared barriers`; each line out is
// `blocks limiting_factors threads_per_sm shared_per_block`.
#include <cuda_occupancy.h>

#include <cstdio>
#include <cuda/devices>

// The traits name this for an error message, and nothing else of the runtime.
const char* cudaGetErrorString(cudaError_t) { return "unknown target"; }

int main() {
  int target, threads, registers, fixed, dynamic, barriers;
  while (std::scanf("%d %d %d %d %d %d", &target, &threads, &registers, &fixed, &dynamic, &barriers) == 6) {
    // The table of traits knows these two only by their twins' names.
    const int twin = target == 72 ? 70 : target == 101 ? 110 : target;
    const auto traits = cuda::arch_traits_for(cuda::compute_capability{twin});
    cudaOccDeviceProp device;
    device.computeMajor = target / 10;
    device.computeMinor = target % 10;
    device.maxThreadsPerBlock = traits.max_threads_per_block;
    device.maxThreadsPerMultiprocessor = traits.max_threads_per_multiprocessor;
    device.regsPerBlock = traits.max_registers_per_block;
    device.regsPerMultiprocessor = traits.max_registers_per_multiprocessor;
    device.warpSize = traits.warp_size;
    device.sharedMemPerBlock = traits.max_shared_memory_per_block;
    device.sharedMemPerMultiprocessor = traits.max_shared_memory_per_multiprocessor;
    device.sharedMemPerBlockOptin = traits.max_shared_memory_per_block_optin;
    device.reservedSharedMemPerBlock = traits.reserved_shared_memory_per_block;
    device.numSms = 1;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = traits.max_threads_per_block;
    kernel.numRegs = registers;
    kernel.sharedSizeBytes = fixed;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = dynamic;
    kernel.numBlockBarriers = barriers;
    cudaOccDeviceState state;
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, dynamic)) return 1;
    std::printf("%d %u %d %zu\n", result.activeBlocksPerMultiprocessor, result.limitingFactors,
                device.maxThreadsPerMultiprocessor, device.sharedMemPerBlockOptin);
  }
}
