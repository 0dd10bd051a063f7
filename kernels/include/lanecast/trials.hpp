// Times plans on the real function. Each run writes the job's outputs.

#pragma once

#include "runner.hpp"
#include "timing.hpp"

namespace lanecast {

struct Trial {
    Plan plan;
    // The median time of Runner::run.
    double microseconds;
};

inline std::ostream& operator<<(std::ostream& out, const Trial& trial) {
    return out << trial.microseconds << " us: " << trial.plan;
}

namespace detail {

inline void require_repeatable(const Layout& layout) {
    for (const Array& array : layout.arrays) {
        if (array.store->place() == Place::stream || is_overwritten(array, layout)) {
            throw Error(
                "trying plans runs a job many times, which " + array.name +
                " does not allow: " + "it is a source or a sink, or it is computed in place");
        }
    }
}

// The plan, and those with other sizes or slots that fit the GPU.
inline std::vector<Plan> neighbours_of(const Plan& plan, const Layout& layout) {
    const size_t rows = chunk_rows_of(plan, layout, *layout.rows), step = layout.step();
    const size_t room = free_device_bytes() / 2;
    std::vector<Plan> plans{plan};
    auto add = [&](size_t wanted_rows, int slots) {
        Plan other = plan;
        const size_t chunk_rows = std::min(divided_up(wanted_rows, step) * step, *layout.rows);
        other.chunk_bytes = chunk_rows * layout.row_bytes();
        other.streams = std::max(slots, plan.order == Order::skewed ? 2 : 1);
        auto is_same = [&](const Plan& known) {
            return known.chunk_bytes == other.chunk_bytes &&
                   (known.streams == other.streams || chunk_rows == *layout.rows);
        };
        const bool fits = layout.bytes_in(chunk_rows) * other.streams <= room;
        if (fits && std::none_of(plans.begin(), plans.end(), is_same)) plans.push_back(other);
    };
    for (const size_t size : {divided_up(rows, 4), divided_up(rows, 2), rows, 2 * rows, 4 * rows}) {
        for (const int slots : {plan.streams, plan.streams + 1}) add(size, slots);
    }
    add(rows, plan.streams - 1);
    return plans;
}

}  // namespace detail

// Gives the fastest first. Machines drift, so each plan is visited in several rounds.
template <class AnyJob, class Compute>
std::vector<Trial> time_plans(const std::vector<Plan>& plans, const AnyJob& job, Compute&& compute,
                              int rounds = 3) {
    constexpr int most_runs = 9;
    constexpr double visit_nanos = 30e6;
    detail::require_repeatable(detail::layout_of(job));
    std::vector<std::vector<double>> times(plans.size());
    for (int round = 0; round < std::max(rounds, 1); ++round) {
        for (size_t index = 0; index < plans.size(); ++index) {
            Runner runner(plans[index], job, std::ref(compute));
            const double first = detail::nanos_of([&] { runner.run(); });
            for (int run = 0; run == 0 || (run < most_runs && run * first < visit_nanos); ++run) {
                times[index].push_back(detail::nanos_of([&] { runner.run(); }));
            }
        }
    }
    std::vector<Trial> trials;
    for (size_t index = 0; index < plans.size(); ++index) {
        trials.push_back({plans[index], detail::median(times[index]) / 1e3});
    }
    auto is_faster = [](const Trial& one, const Trial& other) {
        return one.microseconds < other.microseconds;
    };
    std::stable_sort(trials.begin(), trials.end(), is_faster);
    return trials;
}

// The same for a plan and its neighbours, which have up to four times as many or as few chunks.
template <class AnyJob, class Compute>
std::vector<Trial> try_plans(const Plan& plan, const AnyJob& job, Compute&& compute) {
    const detail::Layout layout = detail::layout_of(job);
    detail::require_repeatable(layout);
    return time_plans(detail::neighbours_of(plan, layout), job, compute);
}

}  // namespace lanecast
