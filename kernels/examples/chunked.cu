// Multiplies each row of a table by a matrix with cuBLAS, and counts the positive results.
//
//     nvcc -O2 -std=c++17 -I kernels/include kernels/examples/chunked.cu -lcublas -o chunked
//     ./chunked sample job.toml
//     lanecast tune --pipeline job.toml --save-plan plan.toml
//     ./chunked run plan.toml
//     ./chunked try plan.toml    # times its neighbours too, and saves the fastest

#include <cublas_v2.h>

#include <chrono>
#include <iostream>
#include <random>

#include "lanecast.hpp"

constexpr int inputs = 4096, outputs = 1024;
constexpr size_t rows = 15001;

static std::vector<float> random_numbers(size_t count) {
    std::vector<float> numbers(count);
    std::minstd_rand random;
    for (float& number : numbers) number = static_cast<float>(random() % 15) - 7;
    return numbers;
}

static std::shared_ptr<float> on_gpu(const std::vector<float>& numbers) {
    const size_t bytes = numbers.size() * sizeof(float);
    float* data = nullptr;
    if (cudaMalloc(&data, bytes) != cudaSuccess) throw std::runtime_error("no memory on the GPU");
    cudaMemcpy(data, numbers.data(), bytes, cudaMemcpyHostToDevice);
    return {data, cudaFree};
}

__global__ void count_positive(const float* values, size_t count, unsigned* positive) {
    const size_t index = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    const int in_block = __syncthreads_count(index < count && values[index] > 0);
    if (threadIdx.x == 0) atomicAdd(positive, in_block);
}

int main(int count, char** words) try {
    const std::string mode = count == 3 ? words[1] : "";
    if (mode != "sample" && mode != "run" && mode != "try") {
        throw std::runtime_error("usage: chunked sample|run|try FILE");
    }
    const std::vector<float> table = random_numbers(rows * inputs);
    std::vector<float> products(rows * outputs);
    unsigned positive = 0;
    const lanecast::Rows job(lanecast::input(table).per_row(inputs),
                             lanecast::output(products).per_row(outputs),
                             lanecast::reduced(lanecast::output(&positive, 1)));

    // Each slot gets a cuBLAS handle of its own, which lives as long as the function that holds it.
    const auto weights = on_gpu(random_numbers(size_t{inputs} * outputs));
    auto compute = [&](const lanecast::Slot& slot) {
        cublasHandle_t made = nullptr;
        if (cublasCreate(&made) != CUBLAS_STATUS_SUCCESS) throw std::runtime_error("no cuBLAS");
        const std::shared_ptr<cublasContext> handle(made, cublasDestroy);
        cublasSetStream(made, slot.stream);
        return [=](const float* in, float* out, unsigned* found, const lanecast::Chunk& chunk) {
            const float one = 1, zero = 0;
            const cublasStatus_t status =
                cublasSgemm(handle.get(), CUBLAS_OP_N, CUBLAS_OP_N, outputs, chunk.rows, inputs,
                            &one, weights.get(), outputs, in, inputs, &zero, out, outputs);
            const size_t values = chunk.rows * outputs;
            count_positive<<<(values + 255) / 256, 256, 0, chunk.stream>>>(out, values, found);
            return status;
        };
    };

    if (mode == "sample") {
        lanecast::sample(words[2], job, compute);
    } else if (mode == "try") {
        const auto trials = lanecast::try_plans(lanecast::load_plan(words[2]), job, compute);
        for (const lanecast::Trial& trial : trials) std::cout << trial << '\n';
        lanecast::save_plan(words[2], trials[0].plan);
    } else {
        lanecast::Runner runner(lanecast::load_plan(words[2]), job, compute);
        for (int run = 0; run < 5; ++run) {
            const auto start = std::chrono::steady_clock::now();
            runner.run();
            const std::chrono::duration<double, std::milli> taken =
                std::chrono::steady_clock::now() - start;
            std::cout << positive << " are positive, in " << taken.count() << " ms\n";
        }
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
