/* A program with a driver and a CUPTI of its own, for the real injected library to watch without a GPU.
 *
 * With LIBRARY defined this is both of those. Its device memory is the host's, and its one kernel doubles the floats that
 * a table of pointers leads to. Without it, this is the program: it loads the cubin in its first argument, and launches
 * the kernel `twice` three times. Further arguments are `busy`, for CUPTI to have a subscriber already, `deaf`, for the
 * driver to ignore a change to a launch, and `die`, to be killed in the middle of the first launch. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef LIBRARY
int run(int count, char **arguments);
int main(int count, char **arguments) { return run(count, arguments); }
#else

enum { LEN = 64, LAUNCHES = 3, LAUNCH_KERNEL = 307, NANOSECONDS = 2000, INVALID = 1 };

typedef struct { char name[64]; } Function;
typedef struct { uint32_t kind, configuration[3]; uint64_t start, end, completed; uint32_t shape[13], correlation;
                 int64_t grid; const char *name; } Record;

static struct { _Alignas(256) float values[LEN]; } memory[3];
static Function own = {"twice"}, other;
static void (*callback)(void *, uint32_t, uint32_t, const void *);
static void (*lend)(uint8_t **, size_t *, size_t *), (*complete)(void *, uint32_t, uint8_t *, size_t, size_t);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Record records[LAUNCHES];
static int waiting;
static const char *mode = "";

#define SUCCEEDS(name) int name() { return 0; }
#define FAILS(name) int name() { return INVALID; }
SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuCtxGetDevice) SUCCEEDS(cuCtxGetLimit)
SUCCEEDS(cuDeviceGetUuid_v2) SUCCEEDS(cuStreamIsCapturing) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuFuncGetModule) SUCCEEDS(cuMemcpyDtoDAsync_v2) SUCCEEDS(cuptiEnableCallback) SUCCEEDS(cuptiActivityEnable)
FAILS(cuKernelGetFunction) FAILS(cuModuleGetGlobal_v2) FAILS(cuptiGetResultString)

int cuFuncGetName(const char **name, Function *function) { *name = function->name; return 0; }
int cuFuncGetAttribute(int *value, int which) { *value = 1024; return which ? INVALID : 0; }
int cuFuncGetParamInfo(void *function, size_t index, size_t *at, size_t *size) { *at = 0, *size = 8; return index > 0; }
int cuModuleGetFunction(Function **function, void *module, char *name) { strcpy((*function = &other)->name, name); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }

int cuMemGetAddressRange_v2(void **start, size_t *bytes, uintptr_t address) {
  size_t index = (address - (uintptr_t)memory) / sizeof *memory;
  if (index > 2) return INVALID;
  *start = &memory[index], *bytes = sizeof *memory;
  return 0;
}

int cuPointerGetAttribute(uint32_t *value, int which, uintptr_t address) {
  enum { MEMORY_TYPE = 2, DEVICE = 2 };
  *value = DEVICE;
  return which != MEMORY_TYPE || address - (uintptr_t)memory >= sizeof memory;
}

int cuptiSubscribe(void *subscriber, void *function) { callback = function; return strcmp(mode, "busy") ? 0 : 39; }
int cuptiActivityRegisterCallbacks(void *first, void *second) { lend = first, complete = second; return 0; }

int cuptiGetCallbackName(uint32_t domain, uint32_t number, const char **name) {
  if (number == LAUNCH_KERNEL) *name = "cuLaunchKernel";
  return number != LAUNCH_KERNEL;
}

int cuptiActivityGetNextRecord(Record *buffer, size_t filled, Record **record) {
  *record = *record ? *record + 1 : buffer;
  return (*record - buffer) * sizeof(Record) >= filled;
}

int cuptiActivityFlushAll(void) {
  uint8_t *buffer;
  size_t size, most;
  pthread_mutex_lock(&lock);
  lend(&buffer, &size, &most);
  memcpy(buffer, records, waiting * sizeof(Record));
  complete(NULL, 0, buffer, size, waiting * sizeof(Record));
  waiting = 0;
  return pthread_mutex_unlock(&lock);
}

static void launch(float **table, uint32_t correlation) {
  int status = 0;
  void *arguments[] = {&table};
  struct { Function *function; uint32_t shape[7]; void *stream, **arguments, **extra; } call =
      {&own, {1, 1, 1, LEN, 1, 1, 0}, NULL, arguments};
  struct { uint32_t site; void *name, *call, *status, *symbol, *context; uint32_t id; void *data; uint32_t correlation; } data =
      {0, NULL, &call, &status, NULL, memory, 0, NULL, correlation};
  if (callback) callback(NULL, 1, LAUNCH_KERNEL, &data);
  if (!strcmp(mode, "die")) raise(SIGKILL);
  Function *function = strcmp(mode, "deaf") ? call.function : &own;
  for (int i = 0; i < LEN; ++i) table[1][i] = (function == &own ? 2 : 3) * table[0][i];
  pthread_mutex_lock(&lock);
  records[waiting++] = (Record){.kind = 10, .start = 1, .end = 1 + NANOSECONDS, .correlation = correlation, .name = function->name};
  pthread_mutex_unlock(&lock);
  data.site = 1;
  if (callback) callback(NULL, 1, LAUNCH_KERNEL, &data);
}

int run(int count, char **arguments) {
  static char cubin[1 << 20];
  if (count > 2) mode = arguments[2];
  ((int (*)(void))dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection"))();
  if (!strcmp(mode, "busy")) callback = NULL;
  struct { uint32_t id; size_t size; char *cubin; } module = {1, fread(cubin, 1, sizeof cubin, fopen(arguments[1], "rb")), cubin};
  if (callback) callback(NULL, 3, 6, (void *[]){NULL, NULL, &module});

  float **table = (float **)&memory[2];
  table[0] = memory[0].values, table[1] = memory[1].values;
  for (int i = 0; i < LEN; ++i) table[0][i] = i;
  for (int number = 1; number <= LAUNCHES; ++number) launch(table, number);
  printf("out %g\n", table[1][7]);
  return 0;
}
#endif
