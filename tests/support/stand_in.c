/* Stands in for CUDA's libraries: device memory is host memory, and kernels do nothing.
 *
 * That is enough for ONNX Runtime's real CUDA provider to place nodes, check their inputs, plan its
 * launches and copies, and record and replay them. Every function that is not here is generated, and
 * returns success. STAND_IN_GPUS and STAND_IN_BYTES are the number of GPUs and the memory of each. */
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Read by tests/support/stand_in.py. Work that is recorded does not run, and is not counted. */
struct {
  long launches;      /* of the runtime's own kernels */
  long library_calls; /* that launch: cuBLAS's, cuDNN's, and fills and copies within the device */
  long copies;        /* between the host and the device */
  long waits, replays, recordings, frees, largest_copy;
  long invalid_launches;
  long unrecordable; /* what a real GPU would refuse to record, or would replay wrongly */
  long wrong_gpu;    /* launches from a thread that has not chosen STAND_IN_USED */
} counts;

static int recording;
static __thread int gpu;
static long allocated;

static long setting(const char *name, long otherwise) {
  return getenv(name) ? atol(getenv(name)) : otherwise;
}
static int work(long *count) {
  *count += !recording;
  return 0;
}
static int waiting(void) {
  counts.unrecordable += recording;
  counts.waits++;
  return 0;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
  unsigned long threads = (unsigned long)block.x * block.y * block.z;
  if (!grid.x || !grid.y || !grid.z || grid.y > 65535 || grid.z > 65535 || !threads || threads > 1024)
    counts.invalid_launches++;
  counts.unrecordable += recording && !stream;
  counts.wrong_gpu += gpu != setting("STAND_IN_USED", 0);
  return work(&counts.launches);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *how, const void *kernel, void **arguments) {
  return work(&counts.launches);
}
#define LIBRARY_CALL(name) int name() { return work(&counts.library_calls); }
LIBRARY_CALL(cublasGemmEx) LIBRARY_CALL(cublasGemmBatchedEx) LIBRARY_CALL(cublasGemmStridedBatchedEx)
LIBRARY_CALL(cublasSgemm_v2) LIBRARY_CALL(cublasSgemmBatched) LIBRARY_CALL(cublasSgemmStridedBatched)
LIBRARY_CALL(cublasSgeam) LIBRARY_CALL(cublasLtMatmul) LIBRARY_CALL(cudnnReduceTensor)
cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream) {
  return work(&counts.library_calls);
}

/* Pages cost nothing until they are touched. The first holds the size. */
cudaError_t cudaMallocHost(void **address, size_t size) {
  long *start = mmap(0, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  *start = size;
  *address = (char *)start + 4096;
  return 0;
}
cudaError_t cudaHostAlloc(void **address, size_t size, unsigned flags) { return cudaMallocHost(address, size); }
cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  *total = setting("STAND_IN_BYTES", 80l << 30);
  *available = *total > allocated ? *total - allocated : 0;
  return 0;
}
cudaError_t cudaMalloc(void **address, size_t size) {
  size_t available, total;
  cudaMemGetInfo(&available, &total);
  if (size > available) return cudaErrorMemoryAllocation;
  allocated += size;
  return cudaMallocHost(address, size);
}
cudaError_t cudaFree(void *address) {
  if (address) allocated -= *(long *)((char *)address - 4096), counts.frees++;
  return 0;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream) {
  if ((long)size > counts.largest_copy) counts.largest_copy = size;
  if (kind == cudaMemcpyDeviceToDevice) return work(&counts.library_calls);
  counts.unrecordable += recording; /* a replay would use whatever is at the host's address by then */
  counts.copies++;
  /* No kernel wrote the results, and stale bytes would be read as token ids. */
  if (kind == cudaMemcpyDeviceToHost) memset(to, 0, size);
  return 0;
}
cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
  waiting();
  return cudaMemcpyAsync(to, from, size, kind, 0);
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return waiting(); }
cudaError_t cudaDeviceSynchronize(void) { return waiting(); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return counts.waits++, 0; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return counts.unrecordable += recording, 0; }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
  recording = 1;
  return 0;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  recording = 0;
  counts.recordings++;
  *graph = (cudaGraph_t)&counts;
  return 0;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
  *status = recording ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return 0;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) { return counts.replays++, 0; }

/* An H100. */
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *device, int index) {
  *device = (struct cudaDeviceProp){
      .major = 9, .warpSize = 32, .multiProcessorCount = 132, .totalGlobalMem = 80ul << 30,
      .maxThreadsPerBlock = 1024, .maxThreadsPerMultiProcessor = 2048,
      .sharedMemPerBlock = 49152, .sharedMemPerBlockOptin = 232448, .sharedMemPerMultiprocessor = 233472,
      .maxGridSize = {2147483647, 65535, 65535}, .maxThreadsDim = {1024, 1024, 64}};
  return 0;
}
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int index) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = 9; break;
    case cudaDevAttrComputeCapabilityMinor: *value = 0; break;
    case cudaDevAttrMultiProcessorCount: *value = 132; break;
    case cudaDevAttrWarpSize: *value = 32; break;
    case cudaDevAttrMaxThreadsPerBlock: *value = 1024; break;
    default: *value = 49152;
  }
  return 0;
}
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
  *attributes = (struct cudaFuncAttributes){.ptxVersion = 90, .binaryVersion = 90, .maxThreadsPerBlock = 1024};
  return 0;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *blocks, const void *function, int size, size_t shared, unsigned flags) {
  *blocks = 2;
  return 0;
}
cudaError_t cudaGetDeviceCount(int *count) { return (*count = setting("STAND_IN_GPUS", 1)) ? 0 : cudaErrorNoDevice; }
cudaError_t cudaGetDevice(int *index) { *index = gpu; return 0; }
cudaError_t cudaSetDevice(int index) { gpu = index; return 0; }
const char *cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "no CUDA-capable device is detected";
}
cudaError_t cudaDriverGetVersion(int *version) { *version = CUDART_VERSION; return 0; }
cudaError_t cudaRuntimeGetVersion(int *version) { *version = CUDART_VERSION; return 0; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) { *stream = malloc(1); return 0; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { *event = malloc(1); return 0; }
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) { return 0; }
int cublasCreate_v2(void **handle) { *handle = malloc(1); return 0; }
int cudnnCreate(void **handle) { *handle = malloc(1); return 0; }
int cudnnGetRNNWeightSpaceSize(void *handle, void *rnn, size_t *size) { *size = 1 << 22; return 0; }
int cudnnGetRNNWeightParams(void *handle, void *rnn, int layer, size_t size, void *space, int gate,
                            void *matrix, void **matrix_at, void *bias, void **bias_at) {
  *matrix_at = *bias_at = space;
  return 0;
}
int cudnnGetTensorNdDescriptor(void *tensor, int asked, int *type, int *rank, int *dims, int *strides) {
  for (*rank = 0; *rank < asked; ++*rank) dims[*rank] = strides[*rank] = 1;
  return 0;
}
int cudnnGetRNNTempSpaceSizes(void *handle, void *rnn, int mode, void *input, size_t *work, size_t *kept) {
  *work = *kept = 256;
  return 0;
}
int cublasLtCreate(void **handle) { *handle = malloc(1); return 0; }
