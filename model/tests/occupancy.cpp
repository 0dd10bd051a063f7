// Reads GPUs and kernels, and prints what cuda_occupancy.h says of them. occupancy.rs runs it.
#include <cuda_occupancy.h>

#include <cstdio>

int main() {
    cudaOccDeviceProp gpu;
    gpu.maxThreadsPerBlock = 1024;
    gpu.warpSize = 32;
    gpu.sharedMemPerBlock = 48 * 1024;
    gpu.numSms = 1;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.numBlockBarriers = 1;
    const cudaOccDeviceState state;
    int threads;
    while (std::scanf("%d %d %d %d %d %zu %zu %zu %d %d %zu", &gpu.computeMajor, &gpu.computeMinor,
                      &gpu.maxThreadsPerMultiprocessor, &gpu.regsPerMultiprocessor,
                      &gpu.regsPerBlock, &gpu.sharedMemPerMultiprocessor,
                      &gpu.sharedMemPerBlockOptin, &gpu.reservedSharedMemPerBlock, &threads,
                      &kernel.numRegs, &kernel.maxDynamicSharedSizeBytes) == 11) {
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, threads,
                                                    kernel.maxDynamicSharedSizeBytes)) {
            return 1;
        }
        std::printf("%d\n", result.activeBlocksPerMultiprocessor);
    }
}
