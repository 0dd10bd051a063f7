// Samples the host's staging of a job's memory and files. The job runs meanwhile, as the copies of
// the host and of the GPU slow each other.

#pragma once

#include "stream_survey.hpp"
#include "survey.hpp"

namespace lanecast::detail {

// More than any cache holds.
inline constexpr size_t most_staged_bytes = 512 << 20;

inline int most_threads() {
    return static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 1u, 16u));
}

inline bool is_staged(const Array& array) {
    const Place place = array.store->place();
    return array.count() && array.role != Role::reduced && place != Place::pinned &&
           place != Place::device;
}

inline bool is_staged_input(const Array& array) {
    return array.role == Role::input && is_staged(array);
}
inline bool is_staged_output(const Array& array) {
    return array.role != Role::input && is_staged(array);
}

// What the first reading of mapped or stored inputs takes beyond later ones. Larger data is sampled
// at ever new places, so that its samples include this.
inline double first_touch(const Layout& job) {
    constexpr size_t piece_bytes = 8 << 20;
    double extra = 0;
    for (const Array& array : job.arrays) {
        Store& store = *array.store;
        if (!is_staged_input(array) || *job.rows > job.rows_within(most_staged_bytes)) continue;
        if (store.address() != nullptr && !is_mapped_file(store.address(), *store.bytes()))
            continue;
        Crew crew;
        crew.grow_to(most_threads());
        HostBytes room(std::min(piece_bytes, *store.bytes()));
        auto read_all = [&] {
            for (size_t at = 0; at < *store.bytes(); at += piece_bytes) {
                store.read(room.data(), at, std::min(piece_bytes, *store.bytes() - at), crew);
            }
        };
        const double first = nanos_of(read_all);
        extra += std::max(first - nanos_of(read_all), 0.0);
    }
    return extra;
}

// Adds up how long the copies of a run's chunks take on the GPU.
class CopyTimer : public Inspector {
public:
    void before(Stage stage, const Chunk& chunk, const Workspace&) override { mark(stage, chunk); }
    void after(Stage stage, const Chunk& chunk, const Workspace&) override { mark(stage, chunk); }

    // After a run.
    double take_nanos(Stage stage) {
        const Marks& marks = marks_[stage];
        double nanos = 0;
        for (size_t index = 0; index < marks.used; index += 2) {
            nanos += nanos_between(marks.events[index], marks.events[index + 1]);
        }
        marks_[stage].used = 0;
        return nanos;
    }

private:
    struct Marks {
        std::vector<Event> events;
        size_t used = 0;
    };

    void mark(Stage stage, const Chunk& chunk) {
        if (stage == computing) return;
        Marks& marks = marks_[stage];
        if (marks.used == marks.events.size()) marks.events.push_back(new_event(cudaEventDefault));
        LANECAST_CALL(cudaEventRecord, marks.events[marks.used++].get(), chunk.stream);
    }

    Marks marks_[stage_count];
};

class StagingSurvey {
public:
    StagingSurvey(const Layout& job, const Recorded& recorded, SetUp set_up)
        : job_(job),
          set_up_(std::move(set_up)),
          rows_(recorded.rows),
          most_rows_(std::min(rows_, job.rows_within(most_staged_bytes))),
          busy_(with_outputs_in(recorded.layout,
                                [&](const Array& array) {
                                    return is_staged(array) ? std::make_shared<Scratch>(
                                                                  array.bytes_in(most_rows_))
                                                            : nullptr;
                                })),
          idle_(with_outputs_in(recorded.layout, [](const Array&) { return nullptr; })) {
        for (Array& array : idle_.arrays) {
            if (is_staged_input(array))
                array.store =
                    std::make_shared<Sized>(array.store->bytes(), std::make_shared<Store>());
        }
    }

    // Fills in the samples' times, and gives the threads that they were taken with.
    int sample(std::vector<Sample>& samples) {
        constexpr size_t usual_chunk_bytes = 32 << 20;
        auto is_usual = [&](const Sample& each) {
            return job_.bytes_in(each.rows) <= usual_chunk_bytes;
        };
        const int threads =
            best_threads(*std::find_if(samples.begin(), samples.end() - 1, is_usual));
        // A shared host has slow spells, which must not fall on some sizes alone.
        std::vector<std::vector<Times>> busy(samples.size());
        for (int pass = 0; pass < passes; ++pass) {
            for (size_t index = 0; index < samples.size(); ++index) {
                if (is_worth_timing(samples[index]))
                    busy[index].push_back(measure(busy_, set_up_, samples[index], threads));
            }
        }
        for (size_t index = 0; index < samples.size(); ++index) {
            if (!busy[index].empty()) fill_in(samples[index], medians_of(busy[index]));
        }
        return threads;
    }

private:
    static constexpr int passes = 3;
    // `lanecast tune` takes a sample to have this many.
    static constexpr int slots = 3;
    // Beside longer kernels, staging hardly counts.
    static constexpr double longest_kernels = 50e6;

    // Those of one chunk.
    struct Times {
        double read, write, copy_in, copy_out;
    };

    static Times medians_of(const std::vector<Times>& all) {
        auto of = [&](double Times::* field) {
            std::vector<double> values;
            for (const Times& times : all) values.push_back(times.*field);
            return median(values);
        };
        return {of(&Times::read), of(&Times::write), of(&Times::copy_in), of(&Times::copy_out)};
    }

    void fill_in(Sample& sample, const Times& busy) {
        sample.read_time = busy.read;
        sample.write_time = busy.write;
        if (sample.rows * slots > most_rows_) return;
        const SetUp no_kernels = [](const Slot&) {
            return [](const std::vector<Argument>&, const Chunk&) {};
        };
        const Times idle = measure(idle_, no_kernels, sample, 1);
        auto slowdown = [](double with, double without) {
            return with > without && without > 0 ? with / without : 1;
        };
        sample.copy_slowdown = {slowdown(busy.copy_in, idle.copy_in),
                                slowdown(busy.copy_out, idle.copy_out)};
    }

    bool is_worth_timing(const Sample& sample) const {
        return sample.rows <= most_rows_ && sample.kernels.whole <= longest_kernels;
    }

    // Threads beyond the cores that the process really gets would only be in each other's way.
    int best_threads(const Sample& sample) {
        constexpr double least_gain = 1.1;
        int threads = most_threads();
        if (!is_worth_timing(sample)) return threads;
        auto time_with = [&](int count) {
            const Times times = measure(busy_, set_up_, sample, count);
            return times.read + times.write;
        };
        for (double best = time_with(threads); threads > 1; threads /= 2) {
            const double time = time_with(threads / 2);
            if (time * least_gain > best) break;
            best = time;
        }
        return threads;
    }

    Times measure(const Layout& layout, const SetUp& set_up, const Sample& sample, int threads) {
        constexpr double most_chunks = 256;
        constexpr int rounds = 5;
        const double affordable =
            std::clamp(longest_kernels / std::max(sample.kernels.whole, 1.0), 1.0, most_chunks);
        const size_t chunks = std::min(static_cast<size_t>(affordable), most_rows_ / sample.rows);
        const size_t rows = chunks * sample.rows;
        const Order order = sample.wait == Wait::nothing ? Order::stages : Order::skewed;
        CopyTimer timer;
        Engine engine(
            {sample.rows * job_.row_bytes(), slots, order, Memory::staged, false, 1, threads},
            layout, set_up, {0, rows}, &timer);
        std::vector<Times> times;
        for (int round = 0; round < rounds; ++round) {
            if (next_row_ + rows > rows_) next_row_ = 0;
            engine.move_to(next_row_);
            next_row_ += divided_up(rows, job_.step()) * job_.step();
            engine.run(true);
            times.push_back({host_time(engine, job_, is_staged_input) / chunks,
                             host_time(engine, job_, is_staged_output) / chunks,
                             timer.take_nanos(filling) / chunks,
                             timer.take_nanos(draining) / chunks});
        }
        return medians_of(times);
    }

    const Layout& job_;
    SetUp set_up_;
    size_t rows_, most_rows_, next_row_ = 0;
    // The job with stand-ins for its outputs, and one in which the host touches no buffer.
    Layout busy_, idle_;
};

}  // namespace lanecast::detail
