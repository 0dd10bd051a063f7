// lanecast.hpp: cuts a job into chunks, so that its copies overlap its kernels.
// Needs C++17 and the CUDA runtime. MIT or Apache-2.0, at your option.
//
//     lanecast::Rows job(lanecast::input(x), lanecast::output(y));
//     auto compute = [](const float* in, float* out, const lanecast::Chunk& chunk) {
//         scale<<<(chunk.rows + 255) / 256, 256, 0, chunk.stream>>>(in, out, chunk.rows);
//     };
//     lanecast::sample("job.toml", job, compute);
//     // lanecast tune --pipeline job.toml --save-plan plan.toml
//     lanecast::Runner runner(lanecast::load_plan("plan.toml"), job, compute);
//     runner.run();
//
// Every failure is thrown as a lanecast::Error, after the GPU has let go of the host's data. Each
// call first clears CUDA's last error, so check your own earlier launches before it.
// The manual's page "Cut a job into chunks in C++" has the rest.

#ifndef LANECAST_HPP
#define LANECAST_HPP

#define LANECAST_VERSION_MAJOR 0
#define LANECAST_VERSION_MINOR 1
#define LANECAST_VERSION_PATCH 0

#include "lanecast/plan_file.hpp"
#include "lanecast/runner.hpp"
#include "lanecast/sample.hpp"
#include "lanecast/trials.hpp"

#undef LANECAST_CALL

#endif  // LANECAST_HPP
