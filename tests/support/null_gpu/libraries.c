/* The null GPU's runtime, and those calls of cuBLAS, cuDNN and NCCL that need a device. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { DEVICE_TO_HOST = 2, DEVICE_TO_DEVICE = 3, NOT_FOUND = 500, NOT_READY = 600, NOT_SUPPORTED = 801 };
int cuInit(), cuDeviceGetCount(), cuDeviceGetAttribute(), cuDevicePrimaryCtxRetain(), cuCtxSetCurrent();
int cuCtxSynchronize(), cuLaunchKernel();
double now(void), queue_end(void);

static int current;
static int handle(void **p) { *p = calloc(1, 256); return 0; }

int cudaGetDevice(int *gpu) { *gpu = current; return 0; }
int cudaSetDevice(int gpu) { void *context; cuInit(); cuDevicePrimaryCtxRetain(&context, current = gpu); return cuCtxSetCurrent(context); }
int cudaGetDeviceCount(int *count) { cuInit(); return cuDeviceGetCount(count); }
int cudaDriverGetVersion(int *version) { *version = 13000; return 0; }
int cudaDeviceGetAttribute(int *value, int which) { return cuDeviceGetAttribute(value, which); }
int cudaMalloc(void **p, size_t size) {
    *p = mmap(0, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return cudaSetDevice(current);
}
int cudaHostAlloc(void **p, size_t size) { return cudaMalloc(p, size); }
int cudaMemGetInfo(size_t *unused, size_t *total) { *unused = *total = 80ul << 30; return 0; }
int cudaMemcpy(void *to, void *from, size_t size, int kind) {
    if (kind == DEVICE_TO_HOST) cuCtxSynchronize();
    if (kind != DEVICE_TO_DEVICE && size < 1 << 16) memmove(to, from, size);
    return 0;
}
int cudaMemcpyAsync(void *to, void *from, size_t size, int kind) { return cudaMemcpy(to, from, size, kind); }
int cudaDeviceSynchronize(void) { return cuCtxSynchronize(); }
int cudaStreamSynchronize(void) { return cuCtxSynchronize(); }
int cudaStreamIsCapturing(void *stream, int *capturing) { *capturing = 0; return 0; }
int cudaStreamCreate(void **stream) { return handle(stream); }
int cudaStreamCreateWithFlags(void **stream) { return handle(stream); }
int cudaEventCreate(void **event) { return handle(event); }
int cudaEventCreateWithFlags(void **event) { return handle(event); }
int cudaEventRecord(double *event) { *event = queue_end(); return 0; }
int cudaEventSynchronize(void) { return cuCtxSynchronize(); }
int cudaEventElapsedTime(float *ms, double *start, double *end) { *ms = (*end - *start) * 1e3; return now() < *end ? NOT_READY : 0; }
int cudaPointerGetAttributes(int *attributes) { attributes[0] = 2; attributes[1] = current; return 0; }
int cudaLaunchKernel(void) { return cuLaunchKernel(); }

int cuModuleLoadData(void **module) { return handle(module); }
int cuModuleGetFunction(void **function) { return handle(function); }
int cuFuncGetAttribute(int *value) { *value = 1024; return 0; }
int cuGetExportTable(void) { return NOT_SUPPORTED; }
int cuGetProcAddress(void) { return NOT_FOUND; }
int cuGetProcAddress_v2(void) { return NOT_FOUND; }

/* Descriptors are the real libraries', which check them. */
int cublasCreate_v2(void **h) { return handle(h); }
int cublasGetVersion_v2(void *h, int *v) { *v = 120405; return 0; }
int cublasGetPointerMode_v2(void *h, int *v) { *v = 0; return 0; }
int cublasGetMathMode(void *h, int *v) { *v = 0; return 0; }
int cudnnCreate(void **h) { return handle(h); }
struct perf { int algo, status; float time; size_t memory; int determinism, math, reserved[3]; };
static int best(int *n, struct perf *p) { *n = 1; memset(p, 0, sizeof *p); p->algo = 1; return 0; }
#define GET(f) int f(void *h, void *a, void *b, void *c, void *d, int r, int *n, struct perf *p) { return best(n, p); }
GET(cudnnGetConvolutionForwardAlgorithm_v7) GET(cudnnGetConvolutionBackwardDataAlgorithm_v7) GET(cudnnGetConvolutionBackwardFilterAlgorithm_v7)
#define FIND(f) int f(void *h, void *a, void *A, void *b, void *B, void *c, void *d, void *D, int r, int *n, struct perf *p) { return best(n, p); }
FIND(cudnnFindConvolutionForwardAlgorithmEx) FIND(cudnnFindConvolutionBackwardDataAlgorithmEx) FIND(cudnnFindConvolutionBackwardFilterAlgorithmEx)
int cudnnDropoutGetStatesSize(void *h, size_t *n) { *n = 1024; return 0; }
int cudnnGetRNNWorkspaceSize(void *h, void *r, int l, void *x, size_t *n) { *n = 1024; return 0; }
int cudnnGetRNNTrainingReserveSize(void *h, void *r, int l, void *x, size_t *n) { *n = 1024; return 0; }
static int hidden, layers;
int cudnnSetRNNDescriptor_v6(void *h, void *r, int n, int l) { hidden = n; layers = l; return 0; }
int cudnnGetRNNParamsSize(void *h, void *r, void *x, size_t *n, int t) { *n = (size_t)8 * layers * hidden * (hidden + 1) * (t == 2 ? 2 : 4); return 0; }
static int part(void *desc, int columns) {
    int (*set)(void *, int, int, int, int *) = dlsym(dlopen("libcudnn.so.8", RTLD_LAZY), "cudnnSetFilterNdDescriptor");
    int dims[3] = {1, hidden, columns}; return set(desc, 0, 0, 3, dims);
}
int cudnnGetRNNLinLayerMatrixParams(void *h, void *r, int l, void *x, void *wd, float *w, int id, void *desc, void **p) { *p = w + (size_t)(8 * l + id) * hidden * hidden; return part(desc, hidden); }
int cudnnGetRNNLinLayerBiasParams(void *h, void *r, int l, void *x, void *wd, float *w, int id, void *desc, void **p) { *p = w + (size_t)8 * layers * hidden * hidden + (8 * l + id) * hidden; return part(desc, 1); }
int ncclCommInitAll(void **c, int n) { while (n--) handle(c + n); return 0; }
