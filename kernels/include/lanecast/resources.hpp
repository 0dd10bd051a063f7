// Owns memory, and what else the CUDA runtime hands out.

#pragma once

#include <memory>
#include <type_traits>
#include <vector>

#include "error.hpp"

namespace lanecast::detail {

template <class Handle, cudaError_t (*release)(Handle)>
struct Release {
    void operator()(Handle handle) const { release(handle); }
};

template <class Handle, cudaError_t (*release)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Handle, release>>;

inline cudaError_t drain_and_destroy(cudaStream_t stream) {
    cudaStreamSynchronize(stream);
    return cudaStreamDestroy(stream);
}

using DeviceMemory = Owned<void*, cudaFree>;
using PinnedMemory = Owned<void*, cudaFreeHost>;
using Registration = Owned<void*, cudaHostUnregister>;
using Stream = Owned<cudaStream_t, drain_and_destroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using ExecutableGraph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

inline DeviceMemory device_memory(size_t bytes) {
    void* memory = nullptr;
    if (bytes > 0) LANECAST_CALL(cudaMalloc, &memory, bytes);
    return DeviceMemory(memory);
}

inline PinnedMemory pinned_memory(size_t bytes) {
    void* memory = nullptr;
    if (bytes > 0) LANECAST_CALL(cudaHostAlloc, &memory, bytes, cudaHostAllocPortable);
    return PinnedMemory(memory);
}

// Gives nothing if the system will not pin this memory.
inline Registration try_to_register(void* memory, size_t bytes) {
    if (cudaHostRegister(memory, bytes, cudaHostRegisterPortable) == cudaSuccess) {
        return Registration(memory);
    }
    forget_earlier_error();
    return nullptr;
}

inline Stream new_stream() {
    cudaStream_t stream = nullptr;
    LANECAST_CALL(cudaStreamCreate, &stream);
    return Stream(stream);
}

inline Event new_event(unsigned flags = cudaEventDisableTiming) {
    cudaEvent_t event = nullptr;
    LANECAST_CALL(cudaEventCreateWithFlags, &event, flags);
    return Event(event);
}

inline void copy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
    if (bytes > 0) LANECAST_CALL(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream);
}

inline void fill(void* start, int byte, size_t bytes, cudaStream_t stream) {
    if (bytes > 0) LANECAST_CALL(cudaMemsetAsync, start, byte, bytes, stream);
}

inline int current_device() {
    int device = 0;
    LANECAST_CALL(cudaGetDevice, &device);
    return device;
}

inline size_t free_device_bytes() {
    size_t free_bytes = 0, total_bytes = 0;
    LANECAST_CALL(cudaMemGetInfo, &free_bytes, &total_bytes);
    return free_bytes;
}

// Waits for a stream when it goes, so that a failure frees nothing that the stream still uses.
struct DrainGuard {
    cudaStream_t stream;

    ~DrainGuard() { cudaStreamSynchronize(stream); }
};

// Ordinary memory that is aligned for any element.
class HostBytes {
public:
    explicit HostBytes(size_t bytes) { resize(bytes); }

    void resize(size_t bytes) { blocks_.resize(bytes / sizeof(Block) + 1); }

    char* data() { return reinterpret_cast<char*>(blocks_.data()); }

private:
    struct alignas(256) Block {
        char bytes[256];
    };

    std::vector<Block> blocks_;
};

// Gives the caller its current device back.
struct DeviceGuard {
    const int device = current_device();

    DeviceGuard() = default;
    DeviceGuard(const DeviceGuard&) = delete;
    ~DeviceGuard() { cudaSetDevice(device); }
};

}  // namespace lanecast::detail
