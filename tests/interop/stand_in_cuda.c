/* Stands in for CUDA's libraries: device memory is host memory, and kernels do nothing.
 *
 * That is enough for ONNX Runtime's real CUDA provider to place nodes, check their inputs and plan
 * its launches and copies. Every function that is not here is generated, and returns success. */
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

long launches, invalid_launches, largest_copy; /* read by the test */

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
  unsigned long threads = (unsigned long)block.x * block.y * block.z;
  launches++;
  if (!grid.x || !grid.y || !grid.z || grid.y > 65535 || grid.z > 65535 || !threads || threads > 1024)
    invalid_launches++;
  return 0;
}

cudaError_t cudaMalloc(void **address, size_t size) {
  *address = (void *)(((size_t)calloc(1, size + 256) + 255) & ~255ul);
  return 0;
}
cudaError_t cudaMallocHost(void **address, size_t size) { return cudaMalloc(address, size); }
cudaError_t cudaHostAlloc(void **address, size_t size, unsigned flags) { return cudaMalloc(address, size); }

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
  if ((long)size > largest_copy) largest_copy = size;
  /* No kernel wrote the results, and stale bytes would be read as token ids. */
  if (kind == cudaMemcpyDeviceToHost) memset(to, 0, size);
  else memmove(to, from, size);
  return 0;
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpy(to, from, size, kind);
}

/* One A100. */
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *device, int index) {
  *device = (struct cudaDeviceProp){
      .major = 8, .warpSize = 32, .multiProcessorCount = 108, .totalGlobalMem = 80ul << 30,
      .maxThreadsPerBlock = 1024, .maxThreadsPerMultiProcessor = 2048,
      .sharedMemPerBlock = 49152, .sharedMemPerBlockOptin = 166912, .sharedMemPerMultiprocessor = 167936,
      .maxGridSize = {2147483647, 65535, 65535}, .maxThreadsDim = {1024, 1024, 64}};
  return 0;
}
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int index) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = 8; break;
    case cudaDevAttrComputeCapabilityMinor: *value = 0; break;
    case cudaDevAttrMultiProcessorCount: *value = 108; break;
    case cudaDevAttrWarpSize: *value = 32; break;
    case cudaDevAttrMaxThreadsPerBlock: *value = 1024; break;
    default: *value = 49152;
  }
  return 0;
}
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
  *attributes = (struct cudaFuncAttributes){.ptxVersion = 80, .binaryVersion = 80, .maxThreadsPerBlock = 1024};
  return 0;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *blocks, const void *function, int size, size_t shared, unsigned flags) {
  *blocks = 2;
  return 0;
}
cudaError_t cudaGetDeviceCount(int *count) { *count = 1; return 0; }
cudaError_t cudaGetDevice(int *index) { *index = 0; return 0; }
cudaError_t cudaSetDevice(int index) { return getenv("STAND_IN_NO_DEVICE") ? cudaErrorNoDevice : 0; }
const char *cudaGetErrorString(cudaError_t error) { return "no CUDA-capable device is detected"; }
cudaError_t cudaDriverGetVersion(int *version) { *version = CUDART_VERSION; return 0; }
cudaError_t cudaRuntimeGetVersion(int *version) { *version = CUDART_VERSION; return 0; }
cudaError_t cudaMemGetInfo(size_t *available, size_t *total) { *available = *total = 80ul << 30; return 0; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) { *stream = malloc(1); return 0; }
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
  *status = cudaStreamCaptureStatusNone;
  return 0;
}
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
