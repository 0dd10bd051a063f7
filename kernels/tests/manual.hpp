// Runs the manual's C++, which check-header.sh cuts out of it.

#pragma once

#include "common.hpp"

static void launch_weigh(const float* points, const float* weights, float* sums, size_t rows,
                         cudaStream_t stream) {
    fake::launch(stream, [=] {
        for (size_t row = 0; row < rows; ++row) {
            sums[row] =
                weights[row] * std::accumulate(points + 3 * row, points + 3 * row + 3, 0.0F);
            fake::clock_ms += 1;
        }
    });
}

class MyHandle {
public:
    MyHandle(size_t, cudaStream_t stream) : stream_(stream) {}

    void weigh(const float* points, const float* weights, float* sums, size_t rows) const {
        launch_weigh(points, weights, sums, rows, stream_);
    }

private:
    cudaStream_t stream_;
};

// The manual gives a function's parameters the names of its arrays.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
static void the_manuals_examples_give_their_sums(const std::string& command) {
    const size_t count = 100;
#include "manual-1.inc"
    const std::string tune =
        command + " tune -p h100 --pipeline job.toml --save-plan plan.toml >/dev/null";
    const int status = std::system(tune.c_str());
    assert(status == 0);
#include "manual-2.inc"
    assert(sums == std::vector<float>(count, 6));
    std::fill(sums.begin(), sums.end(), 0);
#include "manual-3.inc"
    assert(sums == std::vector<float>(count, 6));
}
#pragma GCC diagnostic pop

#if __has_include("manual-4.inc")
#error "The manual has an example that is not run here."
#endif
