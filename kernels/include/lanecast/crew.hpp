// Copies host memory on several threads. One alone reaches about a tenth of the link's rate.

#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#endif

#include "waiting.hpp"

namespace lanecast::detail {

// Writes past the caches. That spares the memory a read of each line that is overwritten, and the
// GPU reads lines at half its rate while a core holds them.
inline void copy_past_caches(char* to, const char* from, size_t bytes) {
#if defined(__x86_64__) || defined(_M_X64)
    constexpr size_t word = sizeof(__m128i), line = 64, page = 4096, block = 4 * page;
    auto copy_line = [=](size_t start) {
        for (size_t at = start; at < start + line; at += word) {
            const __m128i value = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at));
            _mm_stream_si128(reinterpret_cast<__m128i*>(to + at), value);
        }
    };
    size_t at = std::min(bytes, (line - reinterpret_cast<std::uintptr_t>(to) % line) % line);
    std::memcpy(to, from, at);
    // A core fetches ahead only within a page, so it reads faster from several in turn.
    for (; at + block <= bytes; at += block) {
        for (size_t first = at; first < at + page; first += line) {
            for (size_t start = first; start < at + block; start += page) copy_line(start);
        }
    }
    for (; at + line <= bytes; at += line) copy_line(at);
    _mm_sfence();
    std::memcpy(to + at, from + at, bytes - at);
#else
    std::memcpy(to, from, bytes);
#endif
}

// The calling thread and its helpers. Each takes the next piece that is left, so a helper that is
// asleep or has lost its core holds nothing up.
class Crew {
public:
    using Task = std::function<void(size_t at, size_t bytes)>;

    Crew() = default;
    Crew(const Crew&) = delete;

    ~Crew() {
        is_ending_ = true;
        posted_.ring();
        for (std::thread& helper : helpers_) helper.join();
    }

    void grow_to(size_t threads) {
        while (helpers_.size() + 1 < threads) helpers_.emplace_back([this] { help(); });
    }

    // Returns when `task`, which must not throw, has been done for each piece of `bytes`.
    void share(size_t bytes, const Task& task) {
        const std::lock_guard lock(one_caller_);
        const size_t even = bytes / (pieces_for_each_thread * (helpers_.size() + 1));
        task_ = &task;
        bytes_ = bytes;
        piece_ = std::clamp(even / smallest_piece * smallest_piece, smallest_piece, largest_piece);
        pieces_ = (bytes + piece_ - 1) / piece_;
        unfinished_ = pieces_;
        untaken_ = pieces_;
        if (pieces_ > 1) posted_.ring();
        take_pieces();
        while (unfinished_ > 0) std::this_thread::yield();
    }

    void copy(char* to, const char* from, size_t bytes) {
        share(bytes, [=](size_t at, size_t size) { copy_past_caches(to + at, from + at, size); });
    }

private:
    static constexpr size_t pieces_for_each_thread = 4;
    static constexpr size_t smallest_piece = 32 << 10, largest_piece = 256 << 10;

    void help() {
        while (!is_ending_) {
            posted_.wait_until([this] { return untaken_ > 0 || is_ending_; });
            take_pieces();
        }
    }

    // The task cannot change while a piece of it is taken and unfinished.
    void take_pieces() {
        for (size_t left = untaken_; left > 0;) {
            if (!untaken_.compare_exchange_weak(left, left - 1)) continue;
            const size_t at = (pieces_ - left) * piece_;
            (*task_)(at, std::min(piece_, bytes_ - at));
            --unfinished_;
            left = untaken_;
        }
    }

    std::mutex one_caller_;
    const Task* task_ = nullptr;
    size_t bytes_ = 0, piece_ = 0, pieces_ = 0;
    std::atomic<size_t> untaken_{0}, unfinished_{0};
    std::atomic<bool> is_ending_{false};
    Bell posted_;
    std::vector<std::thread> helpers_;
};

}  // namespace lanecast::detail
