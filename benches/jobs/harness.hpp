// Samples a job, or holds its tuned plan against a sweep of others. `sweep.py` drives it.

#pragma once

#include <cuda_runtime.h>

#include <iostream>
#include <random>

#include "lanecast.hpp"

inline void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// The process ends with its one job, so these are never freed.
template <class T>
T* pinned(size_t count) {
    T* data = nullptr;
    check(cudaMallocHost(&data, count * sizeof(T)));
    return data;
}

template <class T>
T* on_gpu(size_t count) {
    T* data = nullptr;
    check(cudaMalloc(&data, count * sizeof(T)));
    check(cudaMemset(data, 0, count * sizeof(T)));
    return data;
}

template <class T>
T* copy(T* to, const T* from, size_t count) {
    check(cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault));
    return to;
}

// Whole numbers under `limit`, whose sums are exact in any order.
template <class T>
T* randomise(T* data, size_t count, unsigned limit) {
    std::minstd_rand random;
    std::generate_n(data, count, [&] { return static_cast<T>(random() / 64 % limit); });
    return data;
}

// How a job is checked and timed, besides its arrays and its function.
struct Reference {
    size_t rows = 0, row_bytes = 0, align = 1;
    // Does the whole job in plain CUDA, without lanecast.
    std::function<void()> plain;
    // Gives the outputs of the last run, and spoils them for the next.
    std::function<std::string()> take_output;
    // Whether the job runs once, so that its time includes its set-up.
    bool runs_once = false;
};

template <class T>
std::string take(T* data, size_t count) {
    std::string bytes(reinterpret_cast<const char*>(data), count * sizeof(T));
    std::memset(data, 0xff, bytes.size());
    return bytes;
}

template <class Work>
double micros_of(Work work) {
    return lanecast::detail::nanos_of(work) / 1e3;
}

inline std::string name_of(const lanecast::Plan& plan) {
    using lanecast::detail::word_for;
    return std::to_string(plan.chunk_bytes) + "," + std::to_string(plan.streams) + "," +
           word_for(plan.order) + "," + word_for(plan.memory);
}

// From an eighth to eight times the pick's chunks, in several orders. A long job gets fewer.
inline std::vector<lanecast::Plan> plans_around(const lanecast::Plan& pick, const Reference& job) {
    using lanecast::Order;
    std::vector<std::pair<int, Order>> choices{
        {2, Order::stages}, {3, Order::stages}, {4, Order::stages}};
    if (!job.runs_once)
        choices.insert(
            choices.end(),
            {{2, Order::depth}, {4, Order::depth}, {4, Order::breadth}, {3, Order::skewed}});
    std::map<std::string, lanecast::Plan> plans;
    for (const double factor : {1 / 8., 1 / 4., 1 / 2., 2 / 3., 1., 1.5, 2., 4., 8.}) {
        if (job.runs_once && (factor < 1 / 2. || factor > 4)) continue;
        const auto steps =
            static_cast<size_t>(std::ceil(factor * (pick.chunk_bytes / job.row_bytes) / job.align));
        lanecast::Plan plan = pick;
        plan.chunk_bytes = std::min(steps * job.align, job.rows) * job.row_bytes;
        for (const auto& choice : choices) {
            const bool is_whole = plan.chunk_bytes == job.rows * job.row_bytes;
            std::tie(plan.streams, plan.order) = is_whole ? std::pair(1, Order::depth) : choice;
            plans.emplace(name_of(plan), plan);
        }
    }
    std::vector<lanecast::Plan> all;
    for (const auto& [name, plan] : plans) all.push_back(plan);
    return all;
}

class Harness {
public:
    // `mode` is "sample" or "sweep", and `file` the pipeline to write or the plan to load.
    Harness(std::string mode, std::string file, std::string folder)
        : mode_(std::move(mode)), file_(std::move(file)), folder_(std::move(folder)) {}

    // For a job's large files.
    std::string path(const std::string& name) const { return folder_ + "/" + name; }

    template <class Job, class Compute>
    void operator()(const Job& job, Compute compute, const Reference& reference) const {
        if (mode_ == "sample") return lanecast::sample(file_, job, compute);

        const lanecast::Plan pick = lanecast::load_plan(file_);
        reference.plain();
        const std::string expected = reference.take_output();
        lanecast::run(pick, job, compute);
        if (reference.take_output() != expected)
            throw std::runtime_error("the plan changes the output");

        auto time = [&](const lanecast::Plan& plan) {
            if (!reference.runs_once)
                return lanecast::time_plans({plan}, job, compute, 1)[0].microseconds;
            return micros_of([&] { lanecast::run(plan, job, compute); });
        };
        std::multimap<double, lanecast::Plan> swept;
        for (const lanecast::Plan& plan : plans_around(pick, reference))
            swept.emplace(time(plan), plan);

        // The fastest of many noisy times is too low, so the leaders are timed afresh.
        std::map<std::string, lanecast::Plan> leaders{{name_of(pick), pick}};
        for (auto each = swept.begin(); each != swept.end() && leaders.size() <= finalists;
             ++each) {
            leaders.emplace(name_of(each->second), each->second);
        }
        std::map<std::string, std::vector<double>> times;
        for (int round = 0; round < (reference.runs_once ? long_rounds : rounds); ++round) {
            for (const auto& [name, plan] : leaders) times[name].push_back(time(plan));
            if (round < (reference.runs_once ? 1 : plain_rounds))
                times["plain"].push_back(micros_of(reference.plain));
        }
        for (const auto& [micros, plan] : swept)
            std::cout << "swept " << name_of(plan) << ' ' << micros << '\n';
        for (const auto& [name, all] : times)
            std::cout << "final " << name << ' ' << lanecast::detail::median(all) << '\n';
    }

private:
    static constexpr size_t finalists = 4;
    static constexpr int rounds = 9, long_rounds = 5, plain_rounds = 3;

    std::string mode_, file_, folder_;
};
