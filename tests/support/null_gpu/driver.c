/* The driver and NVML of the null GPU. Each context has a queue, which is the time until which it is busy. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NOT_INITIALIZED = 3, INSUFFICIENT_SIZE = 7, MOST_GPUS = 8 };
typedef struct { double busy_until; int gpu, active; } Context;

static Context primary[MOST_GPUS], own, *stack[16];
static int depth;
int started, fault;
/* The stand-in for CUPTI listens here. */
void (*on_launch)(double start, double end);

int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
static Context *current(void) { return stack[depth] ? stack[depth] : primary; }
double queue_end(void) { double t = now(); return current()->busy_until > t ? current()->busy_until : t; }

int cuInit(void) { started = 1; return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGet(int *gpu, int index) { *gpu = index; return 0; }
int cuDeviceGetCount(int *count) { *count = setting("FAKE_GPUS", 1); return started ? 0 : NOT_INITIALIZED; }
int cuDeviceGetPCIBusId(char *text) { strcpy(text, "0000:01:00.0"); return 0; }

int cuDeviceGetAttribute(int *value, int which) {
    switch (which) {
    case 5: *value = 2147483647; break; /* the grid's size */
    case 6: case 7: *value = 65535; break;
    case 8: *value = 49152; break; /* shared memory */
    case 10: *value = 32; break; /* a warp */
    case 16: *value = 132; break; /* multiprocessors */
    case 38: *value = 50 << 20; break; /* the L2 cache */
    case 75: *value = setting("FAKE_CC", 90) / 10; break;
    case 76: *value = setting("FAKE_CC", 90) % 10; break;
    default: *value = 1024;
    }
    return 0;
}

int cuDevicePrimaryCtxGetState(int gpu, unsigned *flags, int *active) { *active = primary[gpu].active; return 0; }
int cuDevicePrimaryCtxRetain(Context **context, int gpu) {
    *context = primary + gpu;
    primary[gpu].gpu = gpu;
    primary[gpu].active = 1;
    return 0;
}
int cuCtxCreate_v2(Context **context, unsigned flags, int gpu) { own.gpu = gpu; *context = stack[++depth] = &own; return 0; }
int cuCtxGetApiVersion(Context *context, unsigned *version) { *version = 3020; return 0; }
int cuCtxGetCurrent(Context **context) { *context = stack[depth]; return 0; }
int cuCtxSetCurrent(Context *context) { stack[depth] = context; return 0; }
int cuCtxPushCurrent_v2(Context *context) { stack[++depth] = context; return 0; }
int cuCtxPopCurrent_v2(Context **context) { *context = stack[depth--]; return 0; }
int cuCtxGetDevice(int *gpu) { *gpu = current()->gpu; return 0; }

int cuLaunchKernel(void) {
    double start = queue_end();
    current()->busy_until = start + setting("FAKE_US", 5) / 1e6;
    if (on_launch) on_launch(start, current()->busy_until);
    return 0;
}

int cuCtxSynchronize(void) {
    struct timespec nap = {0, 1000000};
    while (now() < current()->busy_until)
        if (current()->busy_until - now() > 2e-3) nanosleep(&nap, 0);
    return fault;
}

int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(char *id, void **handle) { *handle = primary; return 0; }
int nvmlDeviceGetClockInfo(void *gpu, int kind, unsigned *mhz) { *mhz = kind == 1 ? setting("FAKE_MHZ", 1500) : 2600; return 0; }
int nvmlDeviceGetPowerUsage(void *gpu, unsigned *milliwatts) { *milliwatts = 250000; return 0; }
int nvmlDeviceGetCurrentClocksEventReasons(void *gpu, unsigned long long *bits) { *bits = setting("FAKE_THROTTLE", 0); return 0; }
int nvmlDeviceGetComputeRunningProcesses_v3(void *gpu, unsigned *count) { *count = 1; return INSUFFICIENT_SIZE; }
