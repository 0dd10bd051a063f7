// Samples a job's kernels, at several sizes and all over its data.

#pragma once

#include "bench.hpp"
#include "stand_ins.hpp"

namespace lanecast::detail {

// What a chunk of some size takes, on average over the data.
struct Sample {
    size_t rows = 0;
    KernelTime kernels;
    Wait wait = Wait::nothing;
    double between_waits = 0;
    double issue_time = 0;
    size_t scratch_bytes = 0;
    // The host's time to fill its pinned buffers, and to empty them.
    double read_time = 0, write_time = 0;
    // How many times as long that makes the GPU's copies take, in and out.
    std::array<double, 2> copy_slowdown{1, 1};
};

// The sizes of the job in 1, 2, 4 and more chunks, as far as those fit the GPU and outgrow the
// halo.
inline std::vector<size_t> sizes_to_sample(const Layout& layout, size_t rows) {
    constexpr size_t most_samples = 11, most_bytes = size_t{1} << 30;
    const size_t room = free_device_bytes() / 2, step = layout.step();
    size_t halo = 0;
    for (const Array& array : layout.arrays) halo = std::max(halo, array.halo_rows);
    std::vector<size_t> sizes;
    for (size_t steps = divided_up(rows, step); sizes.size() < most_samples;
         steps = divided_up(steps, 2)) {
        const size_t size = std::min(steps * step, rows);
        const bool is_last = steps == 1 || divided_up(steps, 2) * step < 2 * halo;
        if (layout.bytes_in(size) <= (is_last ? room : std::min(room, most_bytes)))
            sizes.push_back(size);
        if (is_last) break;
    }
    if (sizes.empty())
        throw Error("no chunk fits in half of the free device memory", cudaErrorMemoryAllocation);
    return sizes;
}

class Survey {
public:
    // Looks at each stretch of the job's first `rows`.
    Survey(const Layout& layout, SetUp set_up, size_t rows)
        : layout_(layout), set_up_(std::move(set_up)), rows_(rows) {
        constexpr size_t most_bytes = 16 << 20;
        const size_t step = layout.step(), steps = std::max<size_t>(rows / step, 1);
        const size_t stretches = std::min(most_stretches, steps);
        const size_t size =
            std::min({steps / stretches * step, layout.rows_within(most_bytes), rows});
        Bench bench(with_outputs_in(layout, [](const Array&) { return nullptr; }), set_up_, size);
        bench.load(0);
        bench.warm_up();
        const Wait wait = bench.find_wait();
        for (size_t stretch = 0; stretch < stretches; ++stretch) {
            bench.load(std::min(stretch * steps / stretches * step, rows - size));
            work_.push_back(typical(bench, wait, 2).whole);
            bench.collect();
        }
        for (auto& transfer : bench.workspace().transfers()) {
            bytes_per_row_.push_back(static_cast<double>(transfer->take_tally().bytes) /
                                     (stretches * size));
        }
        const auto [least, most] = std::minmax_element(work_.begin(), work_.end());
        if (*most <= *least * noise) work_.clear();
    }

    // The kernels' time on each stretch, unless it is the same on all.
    const std::vector<double>& work() const { return work_; }
    // What a selected output gave on average, by its index among the arrays.
    double bytes_per_row(size_t array) const { return bytes_per_row_[array]; }

    // Gives nothing if the function runs out of memory at this size.
    std::optional<Sample> sample(size_t rows) const {
        try {
            return measure(rows);
        } catch (const Error& error) {
            if (error.status() != cudaErrorMemoryAllocation) throw;
        } catch (const std::bad_alloc&) {
            // Thrust reports device memory so.
        }
        forget_earlier_error();
        return std::nullopt;
    }

private:
    static constexpr size_t most_stretches = 64, fewest_visits = 5;
    // Timings of the same work differ by less than this factor.
    static constexpr double noise = 1.25;

    Sample measure(size_t rows) const {
        constexpr double budget_nanos = 0.4e9;
        Bench bench(layout_, set_up_, rows);
        Sample sample;
        sample.rows = rows;
        bench.load(0);
        sample.scratch_bytes = bench.warm_up();
        // A library may wait only at some sizes.
        sample.wait = bench.find_wait();
        const double held_share = sample.wait == Wait::nothing ? 0 : bench.share_between_waits();

        const size_t chunks = rows_ / rows;
        const size_t places = std::min(chunks, work_.empty() ? fewest_visits : most_stretches);
        std::vector<KernelTime> times;
        std::vector<double> issue_times;
        double work = 0;
        const auto start = Clock::now();
        for (size_t place = 0; place < places && (place == 0 || nanos_since(start) < budget_nanos);
             ++place) {
            const size_t first = (2 * scattered(place, places) + 1) * chunks / (2 * places) * rows;
            bench.load(first);
            times.push_back(typical(bench, sample.wait, divided_up(fewest_visits, places)));
            work += work_on({first, rows});
        }
        while (issue_times.size() < fewest_visits &&
               (issue_times.empty() || nanos_since(start) < 2 * budget_nanos)) {
            issue_times.push_back(bench.issue_time(sample.wait));
        }
        sample.kernels = work_.empty() ? middle(times) : sum_over(times, work);
        sample.between_waits = held_share * sample.kernels.whole;
        sample.issue_time = median(issue_times);
        return sample;
    }

    static KernelTime typical(Bench& bench, Wait wait, size_t visits) {
        std::vector<KernelTime> times;
        while (times.size() < visits) times.push_back(bench.kernel_time(wait));
        return middle(times);
    }

    static KernelTime middle(std::vector<KernelTime> times) {
        auto is_quicker = [](const KernelTime& one, const KernelTime& other) {
            return one.whole < other.whole;
        };
        std::sort(times.begin(), times.end(), is_quicker);
        return times[(times.size() - 1) / 2];
    }

    static KernelTime sum_over(const std::vector<KernelTime>& times, double work) {
        KernelTime sum;
        for (const KernelTime& time : times) {
            sum.whole += time.whole / work;
            sum.after_wait += time.after_wait / work;
        }
        return sum;
    }

    // Visits each of `count` places once, so that the first few already lie all over them.
    static size_t scattered(size_t visit, size_t count) {
        constexpr double golden_section = 0.618;
        auto stride = static_cast<size_t>(golden_section * static_cast<double>(count));
        while (std::gcd(stride, count) != 1) ++stride;
        return visit * stride % count;
    }

    // How many times as long as usual the kernels take on these rows.
    double work_on(Span span) const {
        if (work_.empty()) return 1;
        const double stretches = static_cast<double>(work_.size());
        const double start = stretches * span.first / rows_,
                     end = stretches * (span.first + span.rows) / rows_;
        double covered = 0;
        for (size_t index = 0; index < work_.size(); ++index) {
            covered += work_[index] *
                       std::max(std::min(end, index + 1.0) - std::max(start, index + 0.0), 0.0);
        }
        return covered / (end - start) * stretches /
               std::accumulate(work_.begin(), work_.end(), 0.0);
    }

    Layout layout_;
    SetUp set_up_;
    size_t rows_;

    std::vector<double> work_, bytes_per_row_;
};

}  // namespace lanecast::detail
