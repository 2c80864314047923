/* Stands in for CUPTI. It is compiled against NVIDIA's header, so its records have the real layout.
   KERNEL, COPY, FILL and PEER name the newest record types there. Each launch gives a kernel, named by FAKE_KERNEL. */
#include <cupti_activity.h>
#include <stddef.h>
#include <stdlib.h>

#define SAME(type, field, other) _Static_assert(offsetof(type, field) == offsetof(other, field), #type "." #field)
SAME(FILL, start, COPY); SAME(FILL, end, COPY);
SAME(PEER, start, COPY); SAME(PEER, end, COPY); SAME(PEER, copyKind, COPY);
_Static_assert(CUPTI_ACTIVITY_KIND_MEMSET == 2 && CUPTI_ACTIVITY_KIND_MEMCPY2 == 22, "kinds");
_Static_assert(CUPTI_ACTIVITY_MEMCPY_KIND_DTOD == 8 && CUPTI_ACTIVITY_MEMCPY_KIND_PTOP == 10, "directions");

typedef union { KERNEL kernel; COPY copy; } Record;
extern void (*on_launch)(double start, double end);
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static uint8_t *buffer;
static size_t size, count;

static Record *next(void) {
    size_t most;
    if (!buffer) request(&buffer, &size, &most);
    return (Record *)buffer + count++;
}

/* The last microsecond of each launch is a copy to the host. */
static void record(double start, double end) {
    uint64_t first = start * 1e9, last = end * 1e9;
    next()->kernel = (KERNEL){
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .start = first, .end = last - 1000, .name = getenv("FAKE_KERNEL")};
    next()->copy = (COPY){
        .kind = CUPTI_ACTIVITY_KIND_MEMCPY, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, .start = last - 1000, .end = last};
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc a, CUpti_BuffersCallbackCompleteFunc b) {
    request = a;
    complete = b;
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) on_launch = record;
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { on_launch = 0; return CUPTI_SUCCESS; }
CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    if (buffer && flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) complete(0, 0, buffer, size, count * sizeof(Record));
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) {
    *dropped = 0;
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNextRecord(uint8_t *start, size_t valid, CUpti_Activity **found) {
    uint8_t *place = *found ? (uint8_t *)*found + sizeof(Record) : start;
    *found = (CUpti_Activity *)place;
    return place < start + valid ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
