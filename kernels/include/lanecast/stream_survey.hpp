// Samples a job's sources and sinks.

#pragma once

#include "engine.hpp"
#include "stand_ins.hpp"
#include "timing.hpp"

namespace lanecast::detail {

// How much of a source or a sink is sampled.
inline constexpr size_t streamed_bytes = 256 << 20;

inline bool is_source(const Array& array) { return array.role == Role::input && !array.count(); }
inline bool is_sink(const Array& array) { return array.role != Role::input && !array.count(); }

// A job whose sources have been replaced by what they gave.
struct Recorded {
    Layout layout;
    // Those that can be sampled.
    size_t rows = 0;
    double source_time_per_row = 0;
    // Whether the sources may have more.
    bool goes_on = false;
};

// Reads sources side by side, and keeps what they give.
class Recorder {
public:
    Recorder(const Layout& job, size_t most_rows) : job_(job), data_(job.arrays.size()) {
        for (size_t index = 0; index < data_.size(); ++index) {
            const Array& array = job.arrays[index];
            if (!is_source(array)) continue;
            // Moving the recording as it grows would drive the source's data out of the caches.
            data_[index].reserve(array.bytes_in(most_rows));
            array.store->begin();
        }
    }

    // Gives the rows that there were.
    size_t read(size_t rows) {
        size_t fewest = rows;
        for (size_t index = 0; index < data_.size(); ++index) {
            const Array& array = job_.arrays[index];
            if (!is_source(array)) continue;
            // As in a run, the source fills a buffer that it has filled before.
            room_.resize(array.bytes_in(rows));
            size_t bytes = 0;
            nanos_ += nanos_of([&] {
                bytes = array.store->read(room_.data(), data_[index].size(), array.bytes_in(rows),
                                          alone_);
            });
            data_[index].insert(data_[index].end(), room_.data(), room_.data() + bytes);
            fewest = std::min(fewest, bytes / array.bytes_in(1));
        }
        return fewest;
    }

    // The time in the sources since this was last asked.
    double take_nanos() { return std::exchange(nanos_, 0); }

    Layout finish() {
        Layout layout = job_;
        std::vector<Array> sources;
        for (size_t index = 0; index < data_.size(); ++index) {
            if (!is_source(job_.arrays[index])) continue;
            layout.arrays[index].store = std::make_shared<Recording>(std::move(data_[index]));
            sources.push_back(layout.arrays[index]);
        }
        common_rows(sources);
        return layout;
    }

private:
    const Layout& job_;
    std::vector<std::vector<char>> data_;
    HostBytes room_{0};
    Crew alone_;
    double nanos_ = 0;
};

inline Recorded record_sources(const Layout& job) {
    constexpr double most_nanos = 2e9;
    constexpr size_t bytes_at_a_time = 1 << 20;
    if (std::none_of(job.arrays.begin(), job.arrays.end(), is_source)) return {job, *job.rows};

    const size_t most_rows = std::min(job.rows.value_or(endless), job.rows_within(streamed_bytes));
    Recorder recorder(job, most_rows);
    // The first call may open something, so its time counts only if it is the only one.
    const size_t first_rows = recorder.read(std::min(job.step(), most_rows));
    const double first_nanos = recorder.take_nanos();
    size_t rows = first_rows;
    bool goes_on = rows == job.step();
    for (const auto start = Clock::now();
         goes_on && rows < most_rows && nanos_since(start) < most_nanos;) {
        // The amounts double, in case the source is slow.
        const size_t wanted = std::min({rows, job.rows_within(bytes_at_a_time), most_rows - rows});
        const size_t got = recorder.read(wanted);
        rows += got;
        goes_on = got == wanted;
    }
    const double time_per_row = rows > first_rows ? recorder.take_nanos() / (rows - first_rows)
                                                  : first_nanos / std::max<size_t>(rows, 1);
    return {recorder.finish(), rows, time_per_row, goes_on};
}

// The host's time for the arrays that `counts`, since they were last asked.
template <class Counts>
double host_time(const Engine& engine, const Layout& job, Counts counts) {
    double time = 0;
    for (size_t index = 0; index < job.arrays.size(); ++index) {
        if (counts(job.arrays[index]))
            time += engine.workspace().transfers()[index]->take_tally().host_nanos;
    }
    return time;
}

// The sinks get the results of the first rows, so what was taken from a source is not lost.
inline double sink_time_per_row(const Recorded& recorded, const SetUp& set_up) {
    constexpr size_t chunk_bytes = 4 << 20;
    const Layout& job = recorded.layout;
    if (std::none_of(job.arrays.begin(), job.arrays.end(), is_sink)) return 0;
    const Layout layout = with_outputs_in(
        job, [](const Array& array) { return is_sink(array) ? array.store : nullptr; });
    const size_t rows = std::min(recorded.rows, job.rows_within(streamed_bytes));
    const Plan plan{job.rows_within(chunk_bytes) * job.row_bytes(), 3, Order::stages,
                    Memory::staged};
    Engine engine(plan, layout, set_up, {0, rows});
    engine.run(true);
    return host_time(engine, job, is_sink) / rows;
}

}  // namespace lanecast::detail
