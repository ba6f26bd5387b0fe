/* A stand-in for NVIDIA's driver and CUPTI. It is compiled against their headers, so its prototypes,
   constants and records are the real ones. It runs no kernel, and only moves a clock. */
#include <cuda.h>
#include <cupti_activity.h>
#include <stdlib.h>
#include <string.h>

#define PRIMARY ((CUcontext)0x700000001)
#define MODULE ((CUmodule)0x700000002)
#define FUNCTION ((CUfunction)0x700000003)
#define IN_CONTEXT if (current != PRIMARY) return CUDA_ERROR_INVALID_CONTEXT
enum { LAUNCH_NS = 200000, TURN_NS = 2000, COPY_NS = 3000, FILL_NS = 5000, RECORD_BYTES = 512 };

int clock_rate = 1; /* CUPTI's, over that of events */
static CUcontext current;
static uint64_t now = 1, kinds;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static uint8_t *buffer, untraced[RECORD_BYTES];
static size_t size, used;

static void *new_record(CUpti_ActivityKind kind) {
    size_t most;
    if (!(kinds >> kind & 1)) return untraced;
    if (used + RECORD_BYTES > size) cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (!buffer) request(&buffer, &size, &most);
    CUpti_Activity *record = memset(buffer + used, 0xFF, RECORD_BYTES);
    used += RECORD_BYTES;
    record->kind = kind;
    return record;
}

#define RUN(type, kind, ns) \
    IN_CONTEXT; \
    type *record = new_record(CUPTI_ACTIVITY_KIND_##kind); \
    record->start = clock_rate * (now += LAUNCH_NS); \
    record->end = clock_rate * (now += (ns))

static CUresult copy(void *to, const void *from, size_t bytes, CUpti_ActivityMemcpyKind way) {
    RUN(MEMCPY_RECORD, MEMCPY, COPY_NS);
    record->copyKind = way, record->bytes = bytes;
    memcpy(to, from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    return copy((void *)to, from, bytes, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    return copy(to, (void *)from, bytes, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return copy((void *)to, (void *)from, bytes, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD);
}
CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
    RUN(MEMSET_RECORD, MEMSET, FILL_NS);
    memset((void *)to, value, count);
    return CUDA_SUCCESS;
}
CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
    return cuMemsetD8(to, value, 4 * count);
}
CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **arguments, void **extra) {
    if (kernel != FUNCTION || gy * gz * by * bz != 1 || shared || stream || extra)
        return CUDA_ERROR_INVALID_VALUE;
    **(char **)arguments[0] = 0;
    RUN(KERNEL_RECORD, CONCURRENT_KERNEL, (uint64_t)TURN_NS * *(unsigned *)arguments[1]);
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) { return 0; }
CUresult cuDriverGetVersion(int *version) { *version = 13020; return 0; }
CUresult cuGetErrorName(CUresult error, const char **name) { *name = "AN_ERROR"; return 0; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; return 0; }
CUresult cuDeviceGetName(char *name, int length, CUdevice device) { strcpy(name, "Card"); return 0; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) { *bytes = 1ul << 36; return 0; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE ? 1 << 16 : 2;
    return attribute != CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
        && attribute != CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { *context = PRIMARY; return 0; }
CUresult cuCtxSetCurrent(CUcontext context) { current = context; return 0; }
CUresult cuCtxSynchronize(void) { IN_CONTEXT; return 0; }
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    IN_CONTEXT;
    if (bytes >> 36) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = (CUdeviceptr)malloc(bytes);
    return 0;
}
CUresult cuMemFree(CUdeviceptr address) { IN_CONTEXT; free((void *)address); return 0; }
CUresult cuModuleLoadData(CUmodule *module, const void *ptx) { IN_CONTEXT; *module = MODULE; return 0; }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    *function = FUNCTION;
    return module != MODULE;
}
CUresult cuEventCreate(CUevent *event, unsigned flags) { IN_CONTEXT; *event = malloc(8); return 0; }
CUresult cuEventDestroy(CUevent event) { free(event); return 0; }
CUresult cuEventRecord(CUevent event, CUstream stream) { *(uint64_t *)event = now; return 0; }
#undef cuEventElapsedTime /* its first version, which drivers before CUDA 12.8 have too */
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    *milliseconds = (*(uint64_t *)end - *(uint64_t *)start) * 1e-6;
    return 0;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc lend,
                                           CUpti_BuffersCallbackCompleteFunc read) {
    request = lend, complete = read;
    return 0;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { kinds |= 1ul << kind; return 0; }
CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    if (buffer) complete(NULL, 0, buffer, size, used);
    buffer = NULL, used = 0;
    return 0;
}
CUptiResult cuptiActivityGetNextRecord(uint8_t *start, size_t valid, CUpti_Activity **record) {
    *record = (CUpti_Activity *)(*record ? (uint8_t *)*record + RECORD_BYTES : start);
    return (uint8_t *)*record < start + valid ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) {
    *dropped = 0;
    return 0;
}
