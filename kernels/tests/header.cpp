// Runs lanecast.hpp against a runtime on the CPU. Takes a path for the pipeline that it samples.

#include <cassert>
#include <iostream>

#include "fake_runtime.hpp"
#include "lanecast.hpp"

using lanecast::Memory, lanecast::Order, lanecast::Plan;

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

static std::vector<Plan> every_plan() {
    std::vector<Plan> plans;
    for (Memory memory : {Memory::pinned, Memory::pageable, Memory::staged, Memory::zero_copy}) {
        for (Order order : {Order::depth, Order::breadth, Order::stages}) {
            for (size_t count : {4, 20, 200, 202, 999}) {
                for (int streams : {1, 3}) {
                    plans.push_back({count * sizeof(int), streams, order, memory, false, 1});
                    plans.push_back({count * sizeof(int), streams, order, memory, false, 2});
                    if (memory == Memory::pinned || memory == Memory::zero_copy) {
                        plans.push_back({count * sizeof(int), streams, order, memory, true, 1});
                    }
                }
            }
        }
    }
    return plans;
}

template <class Action>
static bool is_refused(const std::string& cause, Action action) {
    try {
        action();
    } catch (const lanecast::Error& error) {
        return std::string(error.what()).find(cause) != std::string::npos;
    }
    return false;
}

static void every_plan_gives_the_unchunked_output_again_and_again() {
    for (size_t halo : {0, 3}) {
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
    assert(is_refused("larger than a chunk", [&] { lanecast::run({16}, sums.job, sums); }));
    assert(is_refused("multiple of the job's 8", [&] { lanecast::run({44}, sums.job, sums); }));
    assert(is_refused("multiple", [&] { lanecast::run({}, sums.job, sums); }));
    assert(is_refused("needs a stream", [&] { lanecast::run({80, 0}, sums.job, sums); }));
    assert(is_refused("cannot write", [&] { lanecast::sample("/no/job.toml", sums.job, sums); }));
    auto failing = [](const int*, long*, size_t, cudaStream_t) { return 13; };
    assert(is_refused("status 13", [&] { lanecast::run({80}, sums.job, failing); }));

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

static void sampling_halves_the_chunk_from_what_fits_down_to_the_halo(const std::string& path) {
    PairSums sums(10);
    fake::free_bytes = 3000;
    lanecast::sample(path, sums.job, sums);
    std::ifstream file(path);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    assert(text.find("recorded_on = \"NVIDIA H200\"\n") != std::string::npos);
    assert(text.find("input = 808\noutput = 808\nalign = 8\nhalo = 80\n") != std::string::npos);
    assert(text.find("samples = [\n"
                     "  { input = 408, kernel_time = \"102000000 ns\" },\n"
                     "  { input = 208, kernel_time = \"52000000 ns\" },\n"
                     "  { input = 104, kernel_time = \"26000000 ns\" },\n]") != std::string::npos);
}

int main(int count, char** words) {
    assert(count == 2);
    every_plan_gives_the_unchunked_output_again_and_again();
    a_failure_in_any_call_is_thrown_and_leaves_nothing_behind();
    mistakes_are_named();
    a_function_may_ask_where_its_chunk_starts();
    sampling_halves_the_chunk_from_what_fits_down_to_the_halo(words[1]);
    assert(fake::holds_nothing());
    std::cout << "lanecast.hpp passed\n";
}
