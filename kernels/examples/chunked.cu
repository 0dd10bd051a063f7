// Two jobs run through lanecast.hpp: a stencil with a halo, and a matrix product by cuBLAS.
//
//     nvcc -O2 -std=c++17 -I kernels/include kernels/examples/chunked.cu -lcublas -o chunked
//     ./chunked stencil sample job.toml
//     lanecast tune --profile mine.toml --pipeline job.toml
//     ./chunked stencil run 8388608,3,depth
//
// `run` takes any number of plans, each CHUNK_BYTES,STREAMS,ORDER[,MEMORY[,graph]]. It checks each
// one's output against the unchunked run's, and prints its median time in microseconds.

#include <cublas_v2.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <random>
#include <sstream>

#include "lanecast.hpp"

using Job = lanecast::Job<float, float>;
using Arguments = std::vector<std::string>;

static void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// Small whole numbers, whose sums are exact in whatever order a library adds them.
static float* pinned_numbers(size_t count) {
    float* numbers = nullptr;
    check(cudaMallocHost(&numbers, count * sizeof(float)));
    std::minstd_rand random;
    std::generate_n(numbers, count, [&] { return static_cast<float>(random() % 15) - 7; });
    return numbers;
}

static lanecast::Plan parse_plan(const std::string& text) {
    using lanecast::Memory, lanecast::Order;
    const std::map<std::string, Order> orders{
        {"depth", Order::depth}, {"breadth", Order::breadth}, {"stages", Order::stages}};
    const std::map<std::string, Memory> memories{{"pinned", Memory::pinned},
                                                 {"pageable", Memory::pageable},
                                                 {"staged", Memory::staged},
                                                 {"zero-copy", Memory::zero_copy}};
    Arguments parts;
    std::istringstream words(text);
    for (std::string part; std::getline(words, part, ',');) parts.push_back(part);
    try {
        return {std::stoull(parts.at(0)), std::stoi(parts.at(1)), orders.at(parts.at(2)),
                memories.at(parts.size() > 3 ? parts[3] : "pinned"), parts.size() > 4};
    } catch (const std::logic_error&) {
        throw std::runtime_error("`" + text + "` is not a plan like 8388608,3,depth");
    }
}

// Machines drift, so each plan is visited in several rounds.
template <class Compute>
static void time_plans(const Arguments& plans, const Job& job, Compute compute) {
    constexpr int rounds = 7, runs = 3;
    lanecast::run({job.input_count * sizeof(float)}, job, compute);
    const std::vector<float> expected(job.output, job.output + job.output_count);

    std::map<std::string, std::vector<double>> times;
    for (int round = 0; round < rounds; ++round) {
        for (const std::string& plan : plans) {
            lanecast::Runner runner(parse_plan(plan), job, compute);
            if (round == 0) std::fill_n(job.output, job.output_count, -1.0f);
            runner.run();
            if (round == 0 && !std::equal(expected.begin(), expected.end(), job.output)) {
                throw std::runtime_error(plan + " gives another output than one chunk does");
            }
            for (int run = 0; run < runs; ++run) {
                const auto start = std::chrono::steady_clock::now();
                runner.run();
                const auto taken = std::chrono::steady_clock::now() - start;
                times[plan].push_back(std::chrono::duration<double, std::micro>(taken).count());
            }
        }
    }
    for (auto& [plan, runs_us] : times) {
        std::sort(runs_us.begin(), runs_us.end());
        std::cout << plan << ' ' << runs_us[runs_us.size() / 2] << '\n';
    }
}

template <class Compute>
static void sample_or_run(const Arguments& arguments, const Job& job, Compute compute) {
    if (arguments[1] == "sample") {
        lanecast::sample(arguments[2], job, compute);
    } else {
        time_plans({arguments.begin() + 2, arguments.end()}, job, compute);
    }
}

constexpr int width = 8192, radius = 7;

// Sums a square around each pixel. The rows above and below a chunk are its halo.
__global__ void box_sum(const float* in, float* out, size_t count) {
    const long long pixel = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (pixel >= count) return;
    const int column = pixel % width;
    float sum = 0;
    for (int down = -radius; down <= radius; ++down) {
        for (int right = -radius; right <= radius; ++right) {
            const bool inside = column + right >= 0 && column + right < width;
            if (inside) sum += in[pixel + down * width + right];
        }
    }
    out[pixel] = sum;
}

static void stencil(const Arguments& arguments) {
    constexpr size_t pixels = size_t{7001} * width;
    Job job{pinned_numbers(pixels), pixels, pinned_numbers(pixels), pixels};
    job.align = width;
    job.halo = radius * width;
    auto compute = [](const float* in, float* out, size_t count, cudaStream_t stream) {
        box_sum<<<(count + 255) / 256, 256, 0, stream>>>(in, out, count);
    };
    sample_or_run(arguments, job, compute);
}

// Multiplies each row of the input by a matrix that stays on the GPU.
static void product(const Arguments& arguments) {
    constexpr int inputs = 4096, outputs = 1024;
    constexpr size_t rows = 15001, weight_count = size_t{inputs} * outputs;
    float* weights = nullptr;
    check(cudaMalloc(&weights, weight_count * sizeof(float)));
    check(cudaMemcpy(weights, pinned_numbers(weight_count), weight_count * sizeof(float),
                     cudaMemcpyHostToDevice));
    cublasHandle_t handle = nullptr;
    if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) throw std::runtime_error("no cuBLAS");

    Job job{pinned_numbers(rows * inputs), rows * inputs, pinned_numbers(rows * outputs),
            rows * outputs};
    job.align = inputs;
    auto compute = [=](const float* in, float* out, size_t count, cudaStream_t stream) {
        const float one = 1, zero = 0;
        cublasSetStream(handle, stream);
        return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, outputs, count / inputs, inputs, &one,
                           weights, outputs, in, inputs, &zero, out, outputs);
    };
    sample_or_run(arguments, job, compute);
}

int main(int count, char** words) try {
    const Arguments arguments(words + 1, words + count);
    const std::map<std::string, void (*)(const Arguments&)> jobs{{"stencil", stencil},
                                                                 {"product", product}};
    if (arguments.size() < 3 || jobs.count(arguments[0]) == 0 ||
        (arguments[1] != "sample" && arguments[1] != "run")) {
        throw std::runtime_error("usage: chunked stencil|product (sample FILE | run PLAN...)");
    }
    jobs.at(arguments[0])(arguments);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
