// The part of the CUDA runtime that lanecast.hpp calls, on the CPU. Work is put off for as long as
// CUDA allows and then run in a random order of streams, so a missing wait gives a wrong result.

#ifndef LANECAST_FAKE_RUNTIME_HPP
#define LANECAST_FAKE_RUNTIME_HPP

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

struct CUstream_st {
    int device;
    // Each returns false if it must still wait.
    std::deque<std::function<bool()>> queue;
};

struct CUevent_st {
    std::shared_ptr<bool> reached;
    double time_ms = 0;
};

struct CUgraph_st {
    std::vector<std::function<void()>> calls;
};

struct CUgraphExec_st : CUgraph_st {};

namespace fake {

inline std::vector<cudaStream_t> streams;
inline std::map<const void*, std::vector<char>> device_memory, pinned_memory;
inline std::map<const void*, size_t> registered;
inline int other_handles = 0;
inline thread_local int device = 0;
// Every call holds it, as a runner has several threads.
inline std::recursive_mutex mutex;
inline CUgraph_st* capture = nullptr;
inline double clock_ms = 0;
inline size_t free_bytes = size_t{1} << 30;
// The call of this number fails, counted from 1.
inline long calls = 0, failing_call = 0;
inline std::minstd_rand random;
inline thread_local cudaError_t last_error = cudaSuccess;

inline bool holds_nothing() {
    return streams.empty() && device_memory.empty() && pinned_memory.empty() &&
           registered.empty() && other_handles == 0;
}

inline bool is_idle() {
    return std::all_of(streams.begin(), streams.end(), [](auto* s) { return s->queue.empty(); });
}

template <class Action>
cudaError_t call(Action action) {
    const std::lock_guard lock(mutex);
    if (++calls == failing_call) return cudaErrorLaunchFailure;
    action();
    return cudaSuccess;
}

// A call that a capture keeps for later.
inline cudaError_t capturable(std::function<void()> action) {
    return call([&] { capture != nullptr ? capture->calls.push_back(action) : action(); });
}

inline cudaError_t launch(cudaStream_t stream, std::function<void()> work) {
    if (stream->device != device) return cudaErrorInvalidResourceHandle;
    return capturable([=] { stream->queue.push_back([=] { return work(), true; }); });
}

template <class Condition>
void run_until(Condition done) {
    const std::lock_guard lock(mutex);
    while (!done()) {
        auto& queue = streams[random() % streams.size()]->queue;
        for (auto burst = random() % 12; burst > 0 && !queue.empty() && queue.front()(); --burst) {
            queue.pop_front();
        }
    }
}

inline void* allocate(std::map<const void*, std::vector<char>>& pool, size_t bytes) {
    std::vector<char> block(bytes, 0x5a);
    void* address = block.data();
    pool.emplace(address, std::move(block));
    return address;
}

inline bool lies_in(const std::map<const void*, std::vector<char>>& pool, const void* address) {
    const auto after = pool.upper_bound(address);
    if (after == pool.begin()) return false;
    const std::vector<char>& block = std::prev(after)->second;
    return std::less<const void*>()(address, block.data() + block.size());
}

inline bool is_registered(const void* address) {
    const auto after = registered.upper_bound(address);
    if (after == registered.begin()) return false;
    const auto [start, bytes] = *std::prev(after);
    return std::less<const void*>()(address, static_cast<const char*>(start) + bytes);
}

}  // namespace fake

cudaError_t cudaGetLastError() { return std::exchange(fake::last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t) { return "a planted failure"; }

cudaError_t cudaGetDevice(int* device) {
    return fake::call([=] { *device = fake::device; });
}

cudaError_t cudaSetDevice(int device) { return fake::device = device, cudaSuccess; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
    return fake::call([=] { std::strcpy(properties->name, "NVIDIA H200"); });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    return fake::call([=] {
        *free = *total = fake::free_bytes;
        for (const auto& [start, block] : fake::device_memory)
            *free -= std::min(*free, block.size());
    });
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
    return fake::call([=] { *memory = fake::allocate(fake::device_memory, bytes); });
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) {
    return fake::call([=] { *memory = fake::allocate(fake::pinned_memory, bytes); });
}

cudaError_t cudaFree(void* memory) {
    const std::lock_guard lock(fake::mutex);
    return fake::device_memory.erase(memory), cudaSuccess;
}
cudaError_t cudaFreeHost(void* memory) { return fake::pinned_memory.erase(memory), cudaSuccess; }

cudaError_t cudaHostRegister(void* memory, size_t bytes, unsigned) {
    return fake::registered.emplace(memory, bytes), cudaSuccess;
}

cudaError_t cudaHostUnregister(void* memory) { return fake::registered.erase(memory), cudaSuccess; }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
    return fake::call([=] {
        attributes->type = cudaMemoryTypeUnregistered;
        if (fake::lies_in(fake::pinned_memory, pointer)) attributes->type = cudaMemoryTypeHost;
        if (fake::is_registered(pointer)) attributes->type = cudaMemoryTypeHost;
        if (fake::lies_in(fake::device_memory, pointer)) attributes->type = cudaMemoryTypeDevice;
    });
}

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned) {
    return fake::call([=] { *device = host; });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
    return fake::launch(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemsetAsync(void* start, int value, size_t bytes, cudaStream_t stream) {
    return fake::launch(stream, [=] { std::memset(start, value, bytes); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
    return fake::launch(stream, [=] { function(data); });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
    return fake::call(
        [=] { fake::streams.push_back(*stream = new CUstream_st{fake::device, {}}); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    fake::run_until([=] { return stream->queue.empty(); });
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    fake::streams.erase(std::find(fake::streams.begin(), fake::streams.end(), stream));
    return delete stream, cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
    return fake::call([=] { *event = new CUevent_st, ++fake::other_handles; });
}

// Captured calls still name the event, so it is only counted as gone.
cudaError_t cudaEventDestroy(cudaEvent_t event) {
    static std::vector<std::unique_ptr<CUevent_st>> destroyed;
    destroyed.emplace_back(event);
    return --fake::other_handles, cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return fake::capturable([=] {
        auto reached = event->reached = std::make_shared<bool>(false);
        stream->queue.push_back([=] { return event->time_ms = fake::clock_ms, *reached = true; });
    });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return fake::capturable([=] {
        if (auto reached = event->reached) stream->queue.push_back([=] { return *reached; });
    });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return fake::call([=] { fake::run_until([=] { return *event->reached; }); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    bool is_reached = false;
    const cudaError_t status = fake::call([&] {
        if (fake::random() % 2 == 0) fake::run_until([=] { return *event->reached; });
        is_reached = *event->reached;
    });
    return status != cudaSuccess || is_reached ? status : (fake::last_error = cudaErrorNotReady);
}

cudaError_t cudaEventElapsedTime(float* millis, cudaEvent_t start, cudaEvent_t end) {
    return fake::call([=] { *millis = static_cast<float>(end->time_ms - start->time_ms); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
    return fake::call([] { fake::capture = new CUgraph_st, ++fake::other_handles; });
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
    *graph = fake::capture;
    return fake::capture = nullptr, cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph,
                                          unsigned long long) {
    return fake::call([=] { *made = new CUgraphExec_st{*graph}, ++fake::other_handles; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t) {
    return fake::call([=] {
        for (const auto& call : graph->calls) call();
    });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return delete graph, --fake::other_handles, cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
    return delete graph, --fake::other_handles, cudaSuccess;
}

#endif  // LANECAST_FAKE_RUNTIME_HPP
