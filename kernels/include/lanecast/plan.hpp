// A plan says how to run a job.

#pragma once

#include <array>
#include <ostream>
#include <string>

namespace lanecast {

enum class Order { depth, breadth, stages, skewed };
// What becomes of arrays in ordinary memory. Those that are pinned are copied as they are.
enum class Memory { pinned, pageable, staged, zero_copy, registered };

// As `lanecast tune` prints it or saves it.
struct Plan {
    // Of all inputs together.
    size_t chunk_bytes = 0;
    // With a stream for each stage, the slots in the ring.
    int streams = 1;
    Order order = Order::depth;
    Memory memory = Memory::pinned;
    bool graph = false;
    // Counted from the current device. A chunk's GPU is current while the job's function runs.
    int gpus = 1;
    // Those that stage. With 0, the runner chooses.
    int threads = 0;
    // The job that it was tuned for, if it is to run no other.
    std::string job = {};
};

namespace detail {

inline constexpr std::array<const char*, 4> order_words{"depth", "breadth", "stages", "skewed"};
inline constexpr std::array<const char*, 5> memory_words{"pinned", "pageable", "staged",
                                                         "zero-copy", "registered"};

inline std::string word_for(Order order) { return order_words.at(static_cast<size_t>(order)); }
inline std::string word_for(Memory memory) { return memory_words.at(static_cast<size_t>(memory)); }

inline bool has_stage_streams(const Plan& plan) {
    return plan.order == Order::stages || plan.order == Order::skewed;
}

}  // namespace detail

inline std::ostream& operator<<(std::ostream& out, const Plan& plan) {
    out << "chunks of " << plan.chunk_bytes << " bytes, " << plan.streams << " at a time, "
        << detail::word_for(plan.order) << ", " << detail::word_for(plan.memory);
    if (plan.graph) out << ", as a graph";
    if (plan.gpus > 1) out << ", on " << plan.gpus << " GPUs";
    return out;
}

}  // namespace lanecast
