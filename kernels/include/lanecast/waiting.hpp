// Lets a thread wait for another, without the delay of falling asleep between two chunks.

#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace lanecast::detail {

using Clock = std::chrono::steady_clock;

inline double nanos_since(Clock::time_point start) {
    return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

// Waking a thread takes about 60 us, which is as long as a small chunk's copy.
template <class Condition>
bool spin_until(Condition holds, Clock::duration limit = std::chrono::milliseconds(1)) {
    const auto end = Clock::now() + limit;
    while (!holds()) {
        if (Clock::now() >= end) return false;
        std::this_thread::yield();
    }
    return true;
}

// Whoever makes a condition hold rings this. The condition reads only atomic variables.
class Bell {
public:
    template <class Condition>
    void wait_until(Condition holds) {
        if (spin_until(holds)) return;
        std::unique_lock lock(mutex_);
        rung_.wait(lock, holds);
    }

    void ring() {
        // A thread that has just found its condition false is asleep once the lock is free.
        {
            const std::lock_guard lock(mutex_);
        }
        rung_.notify_all();
    }

private:
    std::mutex mutex_;
    std::condition_variable rung_;
};

}  // namespace lanecast::detail
