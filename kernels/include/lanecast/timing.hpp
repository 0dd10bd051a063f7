// Holds the tools for timing work on the host and on the GPU. Times are in nanoseconds.

#pragma once

#include <algorithm>
#include <atomic>

#include "resources.hpp"
#include "waiting.hpp"

namespace lanecast::detail {

template <class Work>
double nanos_of(Work work) {
    const auto start = Clock::now();
    work();
    return nanos_since(start);
}

inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

inline double nanos_between(const Event& start, const Event& end) {
    float millis = 0;
    LANECAST_CALL(cudaEventSynchronize, end.get());
    LANECAST_CALL(cudaEventElapsedTime, &millis, start.get(), end.get());
    return millis * 1e6;
}

// Holds a stream while the host queues work behind it, so that the GPU's time has no gaps in it.
// It gives up in the end, as the host may itself be waiting for the stream.
class Gate {
public:
    explicit Gate(cudaStream_t stream, Clock::duration patience = std::chrono::milliseconds(50))
        : stream_(stream), patience_(patience) {
        LANECAST_CALL(cudaLaunchHostFunc, stream, hold, this);
    }

    ~Gate() {
        is_open_ = true;
        cudaStreamSynchronize(stream_);
    }

    bool has_given_up() const { return has_given_up_; }

private:
    static void CUDART_CB hold(void* untyped) {
        Gate& gate = *static_cast<Gate*>(untyped);
        gate.has_given_up_ = !spin_until([&] { return gate.is_open_.load(); }, gate.patience_);
    }

    cudaStream_t stream_;
    Clock::duration patience_;
    std::atomic<bool> is_open_{false}, has_given_up_{false};
};

// Watches from another thread how much device memory is in use, so as to see what a function
// allocates and frees again.
class MemoryWatch {
public:
    MemoryWatch() : thread_([this, device = current_device()] { watch(device); }) {}

    ~MemoryWatch() { stop(); }

    // The most that has been taken since it began.
    size_t finish() {
        stop();
        return at_first_ - std::min(least_, free_device_bytes());
    }

private:
    void watch(int device) {
        cudaSetDevice(device);
        size_t free_bytes = 0, total_bytes = 0;
        while (!is_stopped_ && cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess) {
            least_ = std::min(least_, free_bytes);
            std::this_thread::yield();
        }
    }

    void stop() {
        is_stopped_ = true;
        if (thread_.joinable()) thread_.join();
    }

    const size_t at_first_ = free_device_bytes();
    size_t least_ = at_first_;
    std::atomic<bool> is_stopped_{false};
    std::thread thread_;
};

}  // namespace lanecast::detail
