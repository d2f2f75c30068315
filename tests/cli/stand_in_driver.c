/* As much of NVIDIA's driver and of NVML as listing GPUs, making a context and reading a clock take. It runs no kernel.
 *
 * CUDA is what cuDriverGetVersion gives, SM the target's number, INIT the status of cuInit, and SLICES the number of
 * MIG slices, or 0 for a whole board. Each question for the version adds a line to the file LOG.
 *
 * With LAUNCHES it has whole boards only, and pretends to launch, though not graphs. Downloads give zeros, so every
 * check passes. A user's kernel takes 100 microseconds plus its block's x size, and traps if that size is 13. It reads:
 *   STAND_IN_GPUS       the name of each GPU, with commas between them
 *   STAND_IN_SERIAL     a number that goes into the UUIDs
 *   STAND_IN_SLOWNESS   a factor for the times of each GPU, with commas between them
 *   STAND_IN_LAUNCH_MS  how long each launch of a user's kernel really sleeps
 *   STAND_IN_DIR        a folder, where each launch of a user's kernel adds `GPU_INDEX BLOCK_X` to the file `launches`,
 *                       and where a file `broken-N` makes every launch on GPU N fail
 * warpdial remembers the GPUs in its cache, so a change to the first two needs another cache folder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cuInit(unsigned flags) { return INIT; }
int cuGetErrorString(int status, const char **text) { *text = "a stand-in's error"; return 0; }
int cuGetErrorName(int status, const char **text) { *text = "STAND_IN"; return 0; }

int cuDriverGetVersion(int *version) {
  FILE *log = fopen(LOG, "a");
  if (log) fputs("version\n", log), fclose(log);
  *version = CUDA;
  /* A toolkit's stub fails every call. */
  return INIT == 34 ? INIT : 0;
}

int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = (size_t)16 << 30; return 0; }

int cuDeviceGetAttribute(int *value, int which, int device) {
  enum { MAJOR = 75, MINOR = 76, SHARED_LIMIT = 97 };
  *value = which == MAJOR ? SM / 10 : which == MINOR ? SM % 10 : 64;
#ifdef LAUNCHES
  if (which == SHARED_LIMIT) *value = 227 << 10;
#endif
  return 0;
}

/* These make a context. */
#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuMemHostGetDevicePointer_v2)
SUCCEEDS(cuStreamCreate) SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuEventCreate) SUCCEEDS(cuCtxGetLimit)
SUCCEEDS(cuCtxSetLimit) SUCCEEDS(cuModuleUnload) SUCCEEDS(cuMemFree_v2)
SUCCEEDS(cuMemsetD32Async) SUCCEEDS(cuMemsetD8Async)
int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) { *memory = calloc(bytes, 1); return 0; }
int cuMemGetInfo_v2(size_t *available, size_t *total) { *available = *total = (size_t)16 << 30; return 0; }

int cuMemAddressReserve() { return 801; /* Not supported. */ }

#ifndef LAUNCHES

int cuDeviceGetCount(int *count) { *count = SLICES ? SLICES : 1; return 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "NVIDIA Stand-in"); return 0; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 0xbb, 16); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, SLICES ? 0x11 * (device + 1) : 0xbb, 16); return 0; }
SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuModuleGetFunction) SUCCEEDS(cuMemAlloc_v2)

/* It takes warpdial's own PTX, and refuses every cubin. */
int cuModuleLoadData(void **module, const char *image) {
  enum { INVALID_IMAGE = 200 };
  return strncmp(image, "\177ELF", 4) ? 0 : INVALID_IMAGE;
}

#else

/* These are the GPU of the context, and the time of the latest copy or launch of a user's kernel. */
static int gpu;
static double microseconds;

/* A variable's list from its item `index` on, or NULL if it has no such item. */
static const char *item(const char *variable, int index) {
  const char *list = getenv(variable);
  while (list && index--) {
    list = strchr(list, ',');
    if (list) list++;
  }
  return list && *list ? list : NULL;
}

static double number(const char *variable, int index, double otherwise) {
  const char *text = item(variable, index);
  return text ? atof(text) : otherwise;
}

int cuDeviceGetCount(int *count) {
  *count = 1;
  while (item("STAND_IN_GPUS", *count)) ++*count;
  return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
  const char *text = item("STAND_IN_GPUS", device);
  if (!text) text = "NVIDIA Stand-in";
  snprintf(name, size, "%.*s", (int)strcspn(text, ","), text);
  return 0;
}

int cuDeviceGetUuid(char *uuid, int device) {
  unsigned serial = number("STAND_IN_SERIAL", 0, 0);
  memset(uuid, 0xbb, 16);
  uuid[1] = device;
  memcpy(uuid + 2, &serial, sizeof serial);
  return 0;
}

int cuDeviceGetUuid_v2(char *uuid, int device) { return cuDeviceGetUuid(uuid, device); }
int cuDevicePrimaryCtxRetain(void **context, int device) { gpu = device; return 0; }

/* A handle tells only whose code it is: a cubin is a user's, and PTX is warpdial's own. */
enum { OWN = 1, USERS = 2 };
int cuModuleLoadData(long *module, char *image) { *module = strncmp(image, "\177ELF", 4) ? OWN : USERS; return 0; }
int cuModuleGetFunction(long *function, long module, const char *name) { *function = module; return 0; }

int cuMemAlloc_v2(size_t *address, size_t bytes) {
  static size_t next = (size_t)1 << 40;
  *address = next;
  next += (bytes / 512 + 1) * 512;
  return 0;
}

SUCCEEDS(cuMemcpyHtoDAsync_v2) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuTensorMapEncodeTiled)
SUCCEEDS(cuStreamWaitValue32_v2) SUCCEEDS(cuStreamQuery) SUCCEEDS(cuEventRecord)
int cuModuleGetGlobal_v2(size_t *address) { return cuMemAlloc_v2(address, 1 << 20); }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) { *blocks = 8; return 0; }
int cuMemcpyDtoHAsync_v2(void *to, size_t from, size_t bytes) { memset(to, 0, bytes); return 0; }
int cuMemcpyDtoDAsync_v2(size_t to, size_t from, size_t bytes) { microseconds = bytes / 1e6; return 0; }
int cuEventElapsedTime(float *ms) { *ms = microseconds * number("STAND_IN_SLOWNESS", gpu, 1) / 1e3; return 0; }

/* The configuration starts with the grid's three sizes, and then the block's. */
int cuLaunchKernelEx(const unsigned *config, long function) {
  enum { ECC_UNCORRECTABLE = 214, LAUNCH_FAILED = 719 };
  const char *folder = getenv("STAND_IN_DIR");
  unsigned block = config[3];
  char path[4096];
  if (folder) {
    snprintf(path, sizeof path, "%s/broken-%d", folder, gpu);
    if (!access(path, F_OK)) return ECC_UNCORRECTABLE;
  }
  if (function == OWN) return 0;
  if (folder) {
    snprintf(path, sizeof path, "%s/launches", folder);
    FILE *log = fopen(path, "a");
    if (log) fprintf(log, "%d %u\n", gpu, block), fclose(log);
  }
  double sleep_ms = number("STAND_IN_LAUNCH_MS", 0, 0);
  if (sleep_ms) usleep(sleep_ms * 1e3);
  microseconds = 100 + block;
  return block == 13 ? LAUNCH_FAILED : 0;
}

#endif

enum { BOARD = 1, SLICE = 2, NOT_SUPPORTED = 3 };

int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(long slice, long *board) { *board = BOARD; return 0; }

int nvmlDeviceGetHandleByUUID(const char *uuid, long *handle) {
  enum { NOT_FOUND = 6 };
  *handle = !strncmp(uuid, "GPU-bb", 6) ? BOARD : SLICES && !strncmp(uuid, "MIG-", 4) ? SLICE : 0;
  return *handle ? 0 : NOT_FOUND;
}

int nvmlDeviceGetClockInfo(long handle, int clock, unsigned *mhz) {
  *mhz = 1234;
  return handle == BOARD ? 0 : NOT_SUPPORTED;
}
