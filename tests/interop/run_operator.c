/* Runs one operator's machine code in place of ONNX Runtime, for a CPU that is only emulated.
 * The places in the runtime's table are given as macros. test_arm.py writes the input. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int64_t rank, size, *shape; void *data; } Tensor;
static Tensor inputs[32], outputs[8];

static void *block(int64_t *size) {
    if (fread(size, 8, 1, stdin) != 1) exit(2);
    void *data = calloc(*size + 1, 1);
    if (fread(data, 1, *size, stdin) != (size_t)*size) exit(2);
    return data;
}

static int64_t number(void) { int64_t size; return *(int64_t *)block(&size); }

static void *status(int code, const char *message) { fputs(message, stderr); exit(code); }
static void *input(void *context, size_t index, Tensor **found) { *found = inputs + index; return 0; }
static void *data(Tensor *tensor, void **found) { *found = tensor->data; return 0; }

static void *output(void *context, size_t index, int64_t *shape, size_t rank, Tensor **found) {
    Tensor *tensor = *found = outputs + index;
    for (tensor->size = 4; rank--;) tensor->size *= shape[rank];
    tensor->data = calloc(tensor->size + 1, 1);
    return 0;
}

static void *describe(Tensor *tensor, int *type, int64_t **shape, size_t *rank) {
    *shape = tensor->shape, *rank = tensor->rank;
    return 0;
}

static void *each(void *context, void (*body)(void *, size_t), size_t count, size_t _, void *state) {
    for (size_t index = 0; index < count; index++) body(state, index);
    return 0;
}

typedef void *Kernel(void *state, void *context);
extern Kernel Linear, SparseLinear, ChooseListed, SelfAttention;

static Kernel *named(const char *name) {
#define KNOWN(function) if (!strcmp(name, #function)) return function;
    KNOWN(Linear) KNOWN(SparseLinear) KNOWN(ChooseListed) KNOWN(SelfAttention)
    return status(3, name);
}

int main(void) {
    static void *api[1024] = {
        [CreateStatus] = status, [KernelContext_GetInput] = input, [GetTensorMutableData] = data,
        [KernelContext_GetOutput] = output, [KernelContext_ParallelFor] = each,
        [GetTensorElementTypeAndShapeDataReference] = describe,
    };
    int64_t size;
    Kernel *kernel = named(block(&size));
    void **state = block(&size);
    state[0] = api, state[1] = "";
    for (int64_t index = 0, count = number(); index < count; index++) {
        inputs[index].shape = block(&size), inputs[index].rank = size / 8;
        inputs[index].data = block(&size);
    }
    kernel(state, 0);
    for (Tensor *tensor = outputs; tensor->data; tensor++) fwrite(tensor->data, 1, tensor->size, stdout);
}
