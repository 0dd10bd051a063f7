// Tests what sampling finds, and the plans that come of it.

#pragma once

#include "many_arrays.hpp"
#include "one_array.hpp"

static void sampling_halves_the_chunk_from_what_fits_down_to_the_halo(const std::string& path) {
    PairSums sums(10);
    const size_t usual = std::exchange(fake::free_bytes, 3000);
    lanecast::sample(path, sums.job, sums);
    fake::free_bytes = usual;
    const std::string text = text_of(path);
    assert(has(text, "recorded_on = \"NVIDIA H200\"\n") && has(text, "serial_kernels = true\n"));
    assert(has(text, "input = 808\noutput = 808\nalign = 8\nhalo = 80\n"));
    assert(has(text, "{ bytes = 808, memory = \"pinned\" }") && !has(text, "work") &&
           !has(text, "waits"));
    assert(has(text,
               "samples = [\n"
               "  { input = 408, kernel_time = \"102000000 ns\" },\n"
               "  { input = 208, kernel_time = \"52000000 ns\" },\n"
               "  { input = 104, kernel_time = \"26000000 ns\" },\n]"));
}

static void work_that_depends_on_the_data_is_sampled_all_over_it(const std::string& path) {
    const std::vector<int> x = counting(128);
    std::vector<int> y(128);
    // The first quarter takes 1 ms a row and the rest 5, so the average is 4.
    auto uneven = [](const int* in, int* out, const Chunk& chunk) {
        fake::launch(chunk.stream, [=] {
            for (size_t row = 0; row < chunk.rows; ++row) fake::clock_ms += in[row] <= 32 ? 1 : 5;
        });
        return doubling()(in, out, chunk);
    };
    lanecast::sample(path, Rows(input(x), output(y)), uneven);
    const std::string text = text_of(path);
    assert(has(text, "work = [2000000, ") && has(text, " 2000000, 10000000, "));
    for (size_t rows = 1; rows <= 128; rows *= 2) {
        assert(has(text, "{ input = " + std::to_string(4 * rows) + ", kernel_time = \"" +
                             std::to_string(4 * rows) + "000000 ns"));
    }
}

static void sampling_notices_a_wait_and_counts_scratch_memory(const std::string& path) {
    const std::vector<int> x = counting(100);
    std::vector<int> y(100);
    auto set_up = [](const lanecast::Slot& slot) {
        return [scratch = lanecast::detail::device_memory(1000 * slot.rows)](
                   const int* in, int* out, const Chunk& chunk) {
            doubling()(in, out, chunk);
            return cudaStreamSynchronize(chunk.stream);
        };
    };
    lanecast::sample(path, Rows(input(x), output(y)), set_up);
    const std::string text = text_of(path);
    assert(has(text, "waits = ") && has(text, "scratch = 100000 }") &&
           has(text, "scratch = 25000 }"));
}

static void a_plan_file_is_read_as_people_save_it(const std::string& path) {
    const Plan saved{
        4096, 3, Order::skewed, Memory::zero_copy, true, 2, 12, "blur: in 4, out 4, align 1"};
    auto loads_as_saved = [&](const std::string& text) {
        lanecast::detail::write_file(path, text);
        const Plan plan = lanecast::load_plan(path);
        auto fields = [](const Plan& it) {
            return std::tie(it.chunk_bytes, it.streams, it.order, it.memory, it.graph, it.gpus,
                            it.threads, it.job);
        };
        return fields(plan) == fields(saved);
    };
    lanecast::save_plan(path, saved);
    assert(loads_as_saved(text_of(path)));
    assert(loads_as_saved(
        "\xef\xbb\xbf# Mine\r\nversion=1\r\n\r\n  chunk_bytes\t= 4_096 # bytes\r\nstreams = 3\r\n"
        "order = 'skewed'\r\nmemory = \"zero-copy\"\r\ngraph = true\r\ngpus = 2\r\nthreads = 12\r\n"
        "job = 'blur: in 4, out 4, align 1'"));
    for (const auto& [text, cause] : std::map<std::string, std::string>{
             {"", "it has no `version`"},
             {"version = 2", ":1: this header reads plans of version 1"},
             {"version = 1\ninput = 808", ":2: a plan cannot have `input = 808`"},
             {"version = 1\nchunk_bytes = -8", ":2: a plan cannot have `chunk_bytes = -8`"},
             {"version = 1\norder = \"wide\"", ":2: a plan cannot have `order"},
             {"version = 1\n=", ":2: a plan cannot have `=`"},
             {"gpus = 1\ngpus = 2", ":2: `gpus` is given twice"},
             {"version = 1\nchunk_bytes = 8", "it has no `streams`"}}) {
        lanecast::detail::write_file(path, text);
        assert(is_refused(cause, [&] { lanecast::load_plan(path); }));
    }
    assert(is_refused("cannot read /no/plan.toml", [] { lanecast::load_plan("/no/plan.toml"); }));
}

static void a_tuned_plan_runs_its_own_job_and_no_other(const std::string& command,
                                                       const std::string& path) {
    Mixture data;
    auto job = data.job();
    job.name = "a \"mixture\" #1";
    lanecast::sample(path, job, Mixture::compute);
    const std::string tune = command + " tune -p h100 --pipeline " + path +
                             " --chunks 4 --save-plan " + path + ".plan >/dev/null";
    const int status = std::system(tune.c_str());
    assert(status == 0);
    const Plan plan = lanecast::load_plan(path + ".plan");
    assert(plan.chunk_bytes == 30 * Mixture::row_bytes);
    lanecast::run(plan, job, Mixture::compute);
    data.take_right_outputs();
    assert(is_refused("plan is for another job",
                      [&] { lanecast::run(plan, data.job(), Mixture::compute); }));
}

static void a_plan_and_its_neighbours_are_tried_on_the_real_function() {
    std::vector<int> x = counting(100), y(100);
    const Plan plan{64, 2, Order::stages, Memory::staged, false, 1, 1};
    const std::vector<lanecast::Trial> trials =
        lanecast::try_plans(plan, Rows(input(x), output(y)), doubling());
    std::set<std::pair<size_t, int>> tried;
    for (const lanecast::Trial& trial : trials) {
        assert(trial.microseconds >= trials[0].microseconds);
        tried.emplace(trial.plan.chunk_bytes, trial.plan.streams);
    }
    assert(tried.size() == 11 && tried.count({64, 2}) && tried.count({16, 3}) &&
           tried.count({256, 2}));
    assert(is_doubled(y.data(), 100));
    assert(is_refused("many times",
                      [&] { lanecast::try_plans(plan, Rows(input(x), output(x)), doubling()); }));
}
