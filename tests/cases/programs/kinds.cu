// Each argument runs one kind of launch, and prints what that computes.
#include <cooperative_groups.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#ifndef TILE
#define TILE 256
#endif
#ifndef FAULT
#define FAULT 0  // 1 does nothing, 2 does half, 3 writes to an input, 4 writes past the output.
#endif
#ifndef BINS
#define BINS 4
#endif

constexpr int N = 1 << 16;
__device__ int calls[BINS];

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void twice(float* out, float* in, int n) {
  int i = blockIdx.x * TILE + threadIdx.x;
  if (i >= n || FAULT == 1 || (FAULT == 2 && i >= n / 2)) return;
  out[i] = 2 * in[i];
  if (FAULT == 3 && i == 5) in[i] = 0;
  if (FAULT == 4 && i == 5) out[n + 3] = 1;
}

// The step is far within any tolerance.
__global__ void step(float* x, float rate) {
  if (FAULT != 1) x[thread()] *= 1 + rate;
}

// Its output is zero before and after, and is read only to be multiplied by zero.
__global__ void clear(float* out, float beta) {
  if (FAULT != 1) out[thread()] = beta * out[thread()];
}

__global__ void total(float* sum, const float* in) { atomicAdd(sum, in[thread()] / 3); }

__global__ void count() { atomicAdd(&calls[thread() % 4], 1 + FAULT); }

__global__ void __cluster_dims__(2) clustered(float* out, const float* in) {
  __shared__ float own[256];
  auto cluster = cooperative_groups::this_cluster();
  own[threadIdx.x] = in[thread()];
  cluster.sync();
  out[thread()] = cluster.map_shared_rank(own, cluster.block_rank() ^ 1)[threadIdx.x];
  cluster.sync();
}

__global__ void together(float* out, float* between, const float* in) {
  between[thread()] = in[thread()];
  cooperative_groups::this_grid().sync();
  out[thread()] = between[gridDim.x * blockDim.x - 1 - thread()];
}

__global__ void fetch(float* out, cudaTextureObject_t in) { out[thread()] = tex1Dfetch<float>(in, thread()); }

// It gives up after some seconds, so that it ends whatever happens.
__global__ void consume(volatile int* flag, float* out) {
  long long start = clock64();
  while (!*flag && clock64() - start < 12000000000) {}
  out[7] = *flag;
}

__global__ void produce(int* flag) { *flag = 3; }

float* array() {
  std::vector<float> host(N);
  for (int i = 0; i < N; ++i) host[i] = i % 100 + 1;
  float* device;
  cudaMalloc(&device, N * sizeof(float));
  cudaMemcpy(device, host.data(), N * sizeof(float), cudaMemcpyHostToDevice);
  return device;
}

cudaStream_t stream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

void run(const std::string& kind, char* program) {
  float *in = array(), *out = array();
  cudaDeviceSynchronize();
  if (kind == "loop") {
    for (int launch = 0; launch < 3; ++launch) twice<<<N / TILE, TILE>>>(out, in, N);
  } else if (kind == "short") {
    twice<<<N / TILE, TILE>>>(out, in, N - 1);
  } else if (kind == "step") {
    step<<<N / 256, 256>>>(out, 1e-6f);
  } else if (kind == "clear") {
    cudaMemset(out, 0, N * sizeof(float));
    clear<<<N / 256, 256>>>(out, 0);
  } else if (kind == "total") {
    total<<<N / 256, 256>>>(out, in);
  } else if (kind == "count") {
    for (int launch = 0; launch < 3; ++launch) count<<<1, 32>>>();
    cudaMemcpyFromSymbol(out + 7, calls, 4, 0, cudaMemcpyDeviceToDevice);
    int counted;
    cudaMemcpyFromSymbol(&counted, calls, sizeof counted);
    std::printf("calls %d\n", counted);
  } else if (kind == "cluster") {
    clustered<<<N / 256, 256>>>(out, in);
  } else if (kind == "cooperative") {
    float* between = array();
    void* arguments[] = {&out, &between, &in};
    cudaLaunchCooperativeKernel((void*)together, 8, 256, arguments);
  } else if (kind == "threads") {
    std::vector<std::thread> threads;
    for (int index = 0; index < 4; ++index) {
      threads.emplace_back([=] {
        float* own = index ? array() : out;
        cudaStream_t queue = stream();
        cudaDeviceSynchronize();
        for (int launch = 0; launch < 50; ++launch) {
          twice<<<N / TILE, TILE, 0, queue>>>(own, in, N);
          step<<<N / 256, 256, 0, queue>>>(own, 0.5f);
        }
      });
    }
    for (auto& thread : threads) thread.join();
  } else if (kind == "child") {
    std::fflush(stdout);
    if (std::system((std::string(program) + " total step").c_str())) std::exit(1);
  } else if (kind == "graph") {
    cudaStream_t queue = stream();
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaStreamBeginCapture(queue, cudaStreamCaptureModeGlobal);
    twice<<<N / TILE, TILE, 0, queue>>>(out, in, N);
    cudaStreamEndCapture(queue, &graph);
    cudaGraphInstantiate(&ready, graph);
    for (int launch = 0; launch < 4; ++launch) cudaGraphLaunch(ready, queue);
  } else if (kind == "texture") {
    cudaResourceDesc resource{cudaResourceTypeLinear};
    resource.res.linear = {in, cudaCreateChannelDesc<float>(), N * sizeof(float)};
    cudaTextureDesc description{};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &description, nullptr);
    fetch<<<N / 256, 256>>>(out, texture);
  } else if (kind == "host") {
    float* pinned;
    cudaMallocHost(&pinned, N * sizeof(float));
    clear<<<N / 256, 256>>>(pinned, 0);
  } else if (kind == "wait") {
    // Loading a kernel lazily would wait for the one that is running.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, produce);
    cudaStream_t first = stream(), second = stream();
    cudaMemset(in, 0, sizeof(int));
    cudaDeviceSynchronize();
    consume<<<1, 1, 0, first>>>((int*)in, out);
    produce<<<1, 1, 0, second>>>((int*)in);
  } else if (kind == "arena") {
    float* arena;
    cudaMalloc(&arena, 1 << 30);
    cudaMemcpy(arena, in, N * sizeof(float), cudaMemcpyDeviceToDevice);
    twice<<<N / TILE, TILE>>>(out = arena + (100 << 20), arena, N);
  } else if (kind == "crash") {
    std::fflush(stdout);
    std::raise(SIGKILL);
  } else if (kind == "interrupt") {
    std::fflush(stdout);
    kill(getppid(), SIGINT);
    usleep(200000);
    std::raise(SIGINT);
  } else if (kind == "fail") {
    std::exit(7);
  }
  float result;
  cudaDeviceSynchronize();
  cudaMemcpy(&result, out + 7, sizeof result, cudaMemcpyDeviceToHost);
  std::printf("%s %.4g %s\n", kind.c_str(), result, cudaGetErrorName(cudaGetLastError()));
}

int main(int count, char** arguments) {
  for (int index = 1; index < count; ++index) run(arguments[index], arguments[0]);
}
