/* As much of NVIDIA's driver and of NVML as listing GPUs, making a context and reading a clock take. It runs no kernel.
 *
 * CUDA is what cuDriverGetVersion gives, SM the target's number, INIT the status of cuInit, and SLICES the number of
 * MIG slices, or 0 for a whole board. Each question for the version adds a line to the file LOG. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

int cuDeviceGetCount(int *count) { *count = SLICES ? SLICES : 1; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "NVIDIA Stand-in"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = (size_t)16 << 30; return 0; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 0xbb, 16); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, SLICES ? 0x11 * (device + 1) : 0xbb, 16); return 0; }

int cuDeviceGetAttribute(int *value, int which, int device) {
  enum { MAJOR = 75, MINOR = 76 };
  *value = which == MAJOR ? SM / 10 : which == MINOR ? SM % 10 : 64;
  return 0;
}

/* These make a context. */
#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuMemHostGetDevicePointer_v2)
SUCCEEDS(cuStreamCreate) SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuEventCreate) SUCCEEDS(cuCtxGetLimit)
SUCCEEDS(cuCtxSetLimit) SUCCEEDS(cuModuleUnload) SUCCEEDS(cuModuleGetFunction) SUCCEEDS(cuMemAlloc_v2)
SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemsetD32Async) SUCCEEDS(cuMemsetD8Async)
int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) { *memory = calloc(bytes, 1); return 0; }
int cuMemGetInfo_v2(size_t *available, size_t *total) { *available = *total = (size_t)16 << 30; return 0; }

int cuMemAddressReserve() { return 801; /* Not supported. */ }

/* It takes warpdial's own PTX, and refuses every cubin. */
int cuModuleLoadData(void **module, const char *image) {
  enum { INVALID_IMAGE = 200 };
  return strncmp(image, "\177ELF", 4) ? 0 : INVALID_IMAGE;
}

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
