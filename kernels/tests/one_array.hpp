// Tests jobs of one input and one output.

#pragma once

#include "common.hpp"

// Each pair of inputs, with the halo around it, gives one output.
struct PairSums {
    static constexpr size_t inputs = 202, outputs = inputs / 2;
    lanecast::detail::PinnedMemory input = lanecast::detail::pinned_memory(inputs * sizeof(int));
    lanecast::detail::PinnedMemory output = lanecast::detail::pinned_memory(outputs * sizeof(long));
    lanecast::Job<int, long> job{static_cast<int*>(input.get()), inputs,
                                 static_cast<long*>(output.get()), outputs};

    explicit PairSums(size_t halo) {
        job.halo = halo;
        std::iota(static_cast<int*>(input.get()), static_cast<int*>(input.get()) + inputs, 1);
    }

    // Takes 1 ms for each element, on the fake clock.
    cudaError_t operator()(const int* in, long* out, size_t count, cudaStream_t stream) const {
        return fake::launch(stream, [=, halo = job.halo] {
            for (size_t pair = 0; pair < count / 2; ++pair) {
                out[pair] = std::accumulate(in + 2 * pair - halo, in + 2 * pair + 2 + halo, 0L);
            }
            fake::clock_ms += static_cast<double>(count);
        });
    }

    // Input i is i + 1, so each output is the sum of a run of whole numbers.
    bool take_right_output() {
        bool is_right = true;
        for (size_t pair = 0; pair < outputs; ++pair) {
            const long below = 2 * pair > job.halo ? 2 * pair - job.halo : 0;
            const long last = std::min(2 * pair + 2 + job.halo, inputs);
            is_right &= job.output[pair] == (last * (last + 1) - below * (below + 1)) / 2;
            job.output[pair] = -1;
        }
        return is_right;
    }
};

static void every_plan_gives_the_unchunked_output_again_and_again() {
    for (size_t halo : {0, 3, 500}) {
        PairSums sums(halo);
        for (const Plan& plan : every_plan()) {
            lanecast::Runner runner(plan, sums.job, std::ref(sums));
            for (int run = 0; run < 3; ++run) {
                runner.run();
                assert(fake::is_idle() && fake::device == 0 && sums.take_right_output());
            }
        }
    }
}

static void a_failure_in_any_call_is_thrown_and_leaves_nothing_behind() {
    const Plan plans[] = {{80, 2, Order::stages, Memory::pinned, true, 1},
                          {80, 2, Order::depth, Memory::staged, false, 2},
                          {80, 2, Order::breadth, Memory::zero_copy, false, 1}};
    for (const Plan& plan : plans) {
        PairSums sums(3);
        fake::calls = 0;
        lanecast::run(plan, sums.job, sums);
        const long calls = fake::calls;
        for (long failing = 1; failing <= calls; ++failing) {
            fake::calls = 0, fake::failing_call = failing;
            assert(is_refused("a planted failure", [&] { lanecast::run(plan, sums.job, sums); }));
            assert(fake::streams.empty() && fake::device_memory.empty() && fake::device == 0);
            assert(fake::other_handles == 0 && fake::pinned_memory.size() == 2);
        }
        fake::failing_call = 0;
    }
}

static void mistakes_are_named() {
    PairSums sums(6);
    assert(is_refused("multiple of the job's 8", [&] { lanecast::run({44}, sums.job, sums); }));
    assert(is_refused("multiple", [&] { lanecast::run({}, sums.job, sums); }));
    assert(is_refused("needs a stream", [&] { lanecast::run({80, 0}, sums.job, sums); }));
    assert(is_refused("cannot write", [&] { lanecast::sample("/no/job.toml", sums.job, sums); }));
    auto failing = [](const int*, long*, size_t, cudaStream_t) { return 13; };
    assert(is_refused("status 13", [&] { lanecast::run({80}, sums.job, failing); }));

    auto partly_pinned = sums.job;
    partly_pinned.input += 2;
    assert(is_refused("needs pinned data", [&] { lanecast::run({80}, partly_pinned, sums); }));
    const std::vector<int> ordinary(PairSums::inputs);
    sums.job.input = ordinary.data();
    assert(is_refused("needs pinned data", [&] { lanecast::run({80}, sums.job, sums); }));
    sums.job.output_count = 99;
    assert(is_refused("no equal shares", [&] { lanecast::run({80}, sums.job, sums); }));
}

static void a_function_may_ask_where_its_chunk_starts() {
    PairSums sums(0);
    std::vector<size_t> starts;
    lanecast::run({400}, sums.job, [&](const int*, long*, size_t, cudaStream_t, size_t first) {
        starts.push_back(first);
    });
    assert((starts == std::vector<size_t>{0, 100, 200}));
}

// A job over pinned numbers 1, 2, 3 and so on, whose function runs `kernel` on each chunk.
template <class Out>
struct Numbers {
    static constexpr size_t count = 240;
    lanecast::detail::PinnedMemory input = lanecast::detail::pinned_memory(count * sizeof(int));
    lanecast::detail::PinnedMemory output = lanecast::detail::pinned_memory(count * sizeof(Out));
    int* numbers = static_cast<int*>(input.get());
    lanecast::Job<int, Out> job{numbers, count, static_cast<Out*>(output.get()), count};

    Numbers() { std::iota(numbers, numbers + count, 1); }
};

template <class Kernel>
static auto launching(Kernel kernel) {
    return [=](const int* in, auto* out, size_t count, cudaStream_t stream) {
        return fake::launch(stream, [=] { kernel(in, out, count); });
    };
}

// `value` gives each output, from the address of its input, its index and the chunk's size.
template <class Value>
static auto giving(Value value) {
    return launching([=](const int* in, auto* out, size_t count) {
        for (size_t index = 0; index < count; ++index) out[index] = value(in + index, index, count);
    });
}

static void only_a_safe_overlap_of_input_and_output_is_run(const std::string& path) {
    // It reads what it would already have overwritten, if the two were the same on the GPU.
    const auto swap = giving([](const int* in, size_t at, size_t) { return in[at % 2 ? -1 : 1]; });
    for (const Plan& plan : every_plan()) {
        Numbers<int> data;
        data.job.output = data.numbers;
        lanecast::run(plan, data.job, swap);
        for (int index = 0; index < 240; ++index) assert(data.numbers[index] == (index ^ 1) + 1);
    }
    Numbers<int> data;
    data.job.output = data.numbers;
    data.job.halo = 1;
    lanecast::run({960}, data.job, swap);
    assert(is_refused("overwrite the halo", [&] { lanecast::run({80, 3}, data.job, swap); }));
    assert(is_refused("overwrite the halo", [&] { lanecast::sample(path, data.job, swap); }));
    const lanecast::Job<int, int> shifted{data.numbers, 200, data.numbers + 40, 200};
    assert(is_refused("overwrite the input", [&] { lanecast::run({80}, shifted, swap); }));
    lanecast::run({80}, lanecast::Job<int, int>{data.numbers, 120, data.numbers + 120, 120}, swap);
}

static void a_histogram_that_is_not_declared_is_refused(const std::string& path) {
    Numbers<int> data;
    data.job.output_count = 16;
    const auto histogram = launching([](const int* in, int* bins, size_t count) {
        std::fill_n(bins, 16, 0);
        for (size_t index = 0; index < count; ++index) ++bins[in[index] % 16];
    });
    assert(is_refused("writes outside", [&] { lanecast::sample(path, data.job, histogram); }));
    assert(is_refused("writes outside", [&] { lanecast::run({120, 2}, data.job, histogram); }));
    lanecast::run({960}, data.job, histogram);
    assert(data.job.output[5] == 240 / 16);
}

static void sampling_refuses_what_cutting_changes(const std::string& path) {
    Numbers<float> data;
    auto refuses = [&](const std::string& cause, auto compute) {
        return is_refused(cause, [&] { lanecast::sample(path, data.job, compute); });
    };
    const auto neighbours = giving([](const int* in, size_t, size_t) { return in[-1] + in[1]; });
    assert(refuses("changes element 0 of output 1", neighbours));
    const auto column = giving([](const int*, size_t index, size_t) { return index % 8; });
    assert(refuses("changes element 35", column));
    auto by_size = [](float share) {
        return giving(
            [=](const int* in, size_t, size_t count) { return *in * (1 + share * count); });
    };
    assert(refuses("changes element", by_size(1e-6f)));
    assert(refuses("or adds to it", launching([](const int*, float* out, size_t count) {
                       std::for_each(out, out + count, [](float& sum) { sum += 1; });
                   })));
    assert(refuses("leaves element 0 of output 1 unwritten",
                   launching([](const int*, float*, size_t) {})));
    assert(refuses("outside", launching([](const int*, float* out, size_t) { out[-1] = 0; })));

    lanecast::sample(path, data.job, by_size(1e-8f));
    auto are_near = [](float uncut, float cut) { return std::abs(cut / uncut - 1) < 1e-3; };
    lanecast::sample(path, data.job, by_size(1e-6f), are_near);
    data.job.halo = 1;
    lanecast::sample(path, data.job, neighbours);
    data.job.align = 8;
    lanecast::sample(path, data.job, column);
}

static void outputs_are_compared_as_their_type_asks(const std::string& path) {
    struct Padded {
        char flag;
        int value;
    };
    Numbers<Padded> padded;
    auto fields = [](int per_input) {
        return launching([=](const int* in, Padded* out, size_t count) {
            for (size_t index = 0; index < count; ++index) {
                out[index].flag = 1;
                out[index].value = in[index] + per_input * static_cast<int>(count);
            }
        });
    };
    lanecast::sample(path, padded.job, fields(0));
    assert(is_refused("changes element 0", [&] { lanecast::sample(path, padded.job, fields(1)); }));

    Numbers<float2> pairs;
    lanecast::sample(path, pairs.job, giving([](const int* in, size_t, size_t count) {
                         return float2{*in * (1 + 1e-8f * count), NAN};
                     }));
}

static void chunks_may_share_scratch_memory_unless_they_are_concurrent() {
    Numbers<int> data;
    std::vector<int> scratch(data.count);
    auto through_scratch = [&](const int* in, int* out, size_t count, cudaStream_t stream) {
        fake::launch(stream, [=, &scratch] { std::copy_n(in, count, scratch.begin()); });
        fake::launch(stream, [=, &scratch] { std::copy_n(scratch.begin(), count, out); });
    };
    for (bool concurrent : {false, true}) {
        data.job.concurrent = concurrent;
        bool is_always_right = true;
        for (const Plan& plan : every_plan()) {
            if (plan.gpus > 1) continue;
            lanecast::run(plan, data.job, through_scratch);
            is_always_right &= std::equal(data.numbers, data.numbers + data.count, data.job.output);
        }
        assert(is_always_right == !concurrent);
    }
}

static void only_the_jobs_own_launches_are_blamed(const std::string& path) {
    PairSums sums(0);
    fake::last_error = cudaErrorMemoryAllocation;
    lanecast::sample(path, sums.job, sums);
    lanecast::Runner runner({80, 2}, sums.job, std::ref(sums));
    fake::last_error = cudaErrorMemoryAllocation;
    runner.run();
    assert(sums.take_right_output());
    auto failing = [](const int*, long*, size_t, cudaStream_t) {
        fake::last_error = cudaErrorInvalidConfiguration;
    };
    assert(is_refused("a launch in the job's", [&] { lanecast::run({80}, sums.job, failing); }));
}

static void a_decimated_output_may_have_any_length(const std::string& path) {
    for (const size_t inputs : {1000, 1004, 1007, 1008}) {
        for (const size_t extra : {0, 9}) {
            const std::vector<int> x = counting(inputs);
            std::vector<int> y((inputs + extra) / 10);
            lanecast::Job<int, int> job{x.data(), x.size(), y.data(), y.size()};
            job.align = 10;
            auto tenth = launching([=](const int* in, int* out, size_t count) {
                for (size_t index = 0; index < (count + extra) / 10; ++index)
                    out[index] = in[10 * index];
            });
            lanecast::sample(path, job, tenth);
            assert(has(text_of(path), "align = 40\n"));
            lanecast::run({120, 2, Order::stages, Memory::staged}, job, tenth);
            for (size_t index = 0; index < y.size(); ++index) assert(y[index] == x[10 * index]);
        }
    }
}
