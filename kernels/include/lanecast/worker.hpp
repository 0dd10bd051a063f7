// Does the host's part of each chunk, in order.

#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <future>
#include <utility>

#include "waiting.hpp"

namespace lanecast::detail {

// With a thread, it begins each task as soon as it can. Without one, a task is done by whoever
// waits for it. After a task has failed, the later ones are dropped.
class Worker {
public:
    explicit Worker(bool has_thread) {
        if (has_thread) thread_ = std::thread([this] { work(); });
    }

    Worker(const Worker&) = delete;

    ~Worker() {
        is_ending_ = true;
        posted_.ring();
        if (thread_.joinable()) thread_.join();
    }

    void post(std::function<void()> task) {
        auto unless_stopped = [this, task = std::move(task)] {
            try {
                if (!is_stopped_) task();
            } catch (...) {
                is_stopped_ = true;
                throw;
            }
        };
        if (!thread_.joinable()) {
            results_.push_back(std::async(std::launch::deferred, std::move(unless_stopped)));
            return;
        }
        {
            const std::lock_guard lock(mutex_);
            results_.push_back(tasks_.emplace_back(std::move(unless_stopped)).get_future());
        }
        ++waiting_tasks_;
        posted_.ring();
    }

    // Throws what the task threw.
    void finish_oldest() {
        std::future<void> result = std::move(results_.front());
        results_.pop_front();
        spin_until(
            [&] { return result.wait_for(Clock::duration{}) != std::future_status::timeout; });
        result.get();
    }

    void finish_all() {
        while (!results_.empty()) finish_oldest();
    }

    // Waits only for the task that is under way.
    void drop_all() {
        is_stopped_ = true;
        for (const std::future<void>& result : results_) result.wait();
        results_.clear();
        is_stopped_ = false;
    }

private:
    void work() {
        while (true) {
            posted_.wait_until([this] { return waiting_tasks_ > 0 || is_ending_; });
            if (is_ending_) return;
            take_task()();
        }
    }

    std::packaged_task<void()> take_task() {
        const std::lock_guard lock(mutex_);
        std::packaged_task<void()> task = std::move(tasks_.front());
        tasks_.pop_front();
        --waiting_tasks_;
        return task;
    }

    std::mutex mutex_;
    std::deque<std::packaged_task<void()>> tasks_;
    std::deque<std::future<void>> results_;
    std::atomic<size_t> waiting_tasks_{0};
    std::atomic<bool> is_stopped_{false}, is_ending_{false};
    Bell posted_;
    std::thread thread_;
};

}  // namespace lanecast::detail
