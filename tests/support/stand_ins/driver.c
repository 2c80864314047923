/* Stands in for libcuda and NVML: one GPU, whose state comes from environment variables. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int setting(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }

int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDevicePrimaryCtxGetState(int gpu, unsigned *flags, int *active) { *active = 1; return 0; }
int cuDeviceGetPCIBusId(char *text, int room, int gpu) { strcpy(text, "0000:01:00.0"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int gpu) { *value = 1000; return which != 38; }
int cuDevicePrimaryCtxRetain(void **context, int gpu) { return 0; }
int cuCtxPushCurrent_v2(void *context) { return 0; }
int cuCtxPopCurrent_v2(void **context) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuMemAlloc_v2(unsigned long long *block, size_t size) { return 0; }

size_t flushed;
int cuMemsetD8_v2(unsigned long long block, unsigned char value, size_t size) { flushed += size; return 0; }

int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, void **handle) { return strcmp(id, "0000:01:00.0"); }

/* Always at the power cap, and too hot at every nth question. */
int nvmlDeviceGetCurrentClocksThrottleReasons(void *handle, unsigned long long *reasons) {
    static int asked;
    int every = setting("HOT_EVERY");
    *reasons = 0x4 | (every && ++asked % every == 0 ? 0x40 : 0);
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses(void *handle, unsigned *count, void *list) {
    *count = 1 + setting("OTHERS");
    return 7;
}
