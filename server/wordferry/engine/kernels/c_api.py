"""The parts of ONNX Runtime's C API that are used here. Later releases only append to it."""

from enum import IntEnum

VERSION = 24
INVALID_ARGUMENT = 2
ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "float16": 10}


class ApiFunction(IntEnum):
    """Places in the table `OrtApi`, under the header's names."""

    CreateStatus = 0
    GetErrorMessage = 2
    CreateSessionFromArray = 8
    Run = 9
    CreateSessionOptions = 10
    DisableMemPattern = 17
    SetIntraOpNumThreads = 24
    CreateCustomOpDomain = 26
    CustomOpDomain_Add = 27
    AddCustomOpDomain = 28
    CreateTensorWithDataAsOrtValue = 49
    GetTensorMutableData = 51
    CreateCpuMemoryInfo = 69
    KernelInfoGetAttribute_float = 85
    KernelInfoGetAttribute_int64 = 86
    KernelContext_GetInput = 90
    KernelContext_GetOutput = 91
    ReleaseStatus = 93
    ReleaseSession = 95
    ReleaseValue = 96
    ReleaseSessionOptions = 100
    CreateEnvWithGlobalThreadPools = 119
    DisablePerSessionThreads = 120
    CreateThreadingOptions = 121
    ReleaseThreadingOptions = 122
    AddSessionConfigEntry = 130
    SetGlobalIntraOpNumThreads = 147
    SetGlobalInterOpNumThreads = 148
    SetGlobalSpinControl = 149
    KernelInfoGetConstantInput_tensor = 249
    KernelContext_ParallelFor = 274
    AddExternalInitializersFromFilesInMemory = 279
    GetTensorElementTypeAndShapeDataReference = 414
