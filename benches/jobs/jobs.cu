// Jobs of the shapes that people have, through lanecast.hpp. See sweep.py.
//
//     nvcc -O2 -std=c++17 -arch=native --extended-lambda -I kernels/include benches/jobs/jobs.cu

#include <fcntl.h>
#include <sys/mman.h>

#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>

#include "harness.hpp"

using lanecast::Chunk, lanecast::input, lanecast::output, lanecast::Rows;
using Byte = unsigned char;

template <class Each>
__global__ void for_each_index(size_t count, Each each) {
    const size_t index = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    if (index < count) each(index);
}

template <class Each>
void launch(size_t count, cudaStream_t stream, Each each) {
    for_each_index<<<(count + 255) / 256, 256, 0, stream>>>(count, each);
}

Chunk whole(size_t rows) { return {0, rows, nullptr, 0}; }

// The reference of a job with one array each way.
template <class In, class Out, class Compute>
Reference one_each_way(const In* x, size_t inputs, Out* y, size_t outputs, size_t rows,
                       Compute compute) {
    auto plain = [=, in = on_gpu<In>(inputs), out = on_gpu<Out>(outputs)] {
        compute(copy(in, x, inputs), out, whole(rows));
        copy(y, out, outputs);
    };
    return {rows, inputs / rows * sizeof(In), 1, plain, [=] { return take(y, outputs); }};
}

const void* map_file(const std::string& path, size_t bytes) {
    const int file = open(path.c_str(), O_RDONLY);
    const void* data = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file, 0);
    if (data == MAP_FAILED) throw std::runtime_error("cannot map " + path);
    return data;
}

// A file of random numbers, which is made on the first use.
std::string numbers_file(const std::string& path, size_t bytes) {
    if (std::filesystem::exists(path)) return path;
    std::vector<int> block(16'000'003);
    randomise(block.data(), block.size(), 1000);
    std::ofstream file(path, std::ios::binary);
    for (size_t at = 0; at < bytes; at += 4 * block.size()) {
        file.write(reinterpret_cast<const char*>(block.data()),
                   std::min(4 * block.size(), bytes - at));
    }
    return path;
}

void square(const int* in, double* out, const Chunk& chunk) {
    launch(chunk.rows, chunk.stream,
           [=] __device__(size_t at) { out[at] = 1.0 * in[at] * in[at]; });
}

void vector(const Harness& harness) {
    constexpr size_t rows = 25'000'000;
    std::vector<int> x(rows);
    std::vector<double> y(rows);
    randomise(x.data(), rows, 1000);
    harness(Rows(input(x), output(y)), square,
            one_each_way(x.data(), rows, y.data(), rows, rows, square));
}

void mapped(const Harness& harness) {
    constexpr size_t rows = 40'000'000;
    const auto* x = static_cast<const int*>(
        map_file(numbers_file(harness.path("mapped.bin"), 4 * rows), 4 * rows));
    std::vector<double> y(rows);
    harness(Rows(input(x, rows), output(y)), square,
            one_each_way(x, rows, y.data(), rows, rows, square));
}

void weigh(const float* points, const float* weights, float* out, const Chunk& chunk) {
    launch(chunk.rows, chunk.stream, [=] __device__(size_t at) {
        out[at] = weights[at] * (points[3 * at] + points[3 * at + 1] + points[3 * at + 2]);
    });
}

void two_inputs(const Harness& harness) {
    constexpr size_t rows = 24'000'001;
    float *points = randomise(pinned<float>(3 * rows), 3 * rows, 100), *y = pinned<float>(rows);
    float* weights = randomise(pinned<float>(rows), rows, 7);
    auto plain = [=, room = on_gpu<float>(5 * rows)] {
        weigh(copy(room, points, 3 * rows), copy(room + 3 * rows, weights, rows), room + 4 * rows,
              whole(rows));
        copy(y, room + 4 * rows, rows);
    };
    const Rows job(input(points, 3 * rows).per_row(3), input(weights, rows), output(y, rows));
    harness(job, weigh, {rows, 16, 1, plain, [=] { return take(y, rows); }});
}

// CUB reads the segments' sizes back, and so waits for its stream.
void sort(const Harness& harness) {
    constexpr int rows = 48'000, length = 1000, count = rows * length;
    int *x = randomise(pinned<int>(count), count, 1 << 24), *y = pinned<int>(count);
    std::vector<int> starts(rows + 1);
    for (int row = 0; row <= rows; ++row) starts[row] = row * length;
    const int* offsets = copy(on_gpu<int>(rows + 1), starts.data(), rows + 1);
    auto set_up = [=](const lanecast::Slot& slot) {
        auto sort_rows = [=](void* scratch, size_t& bytes, const int* in, int* out) {
            return cub::DeviceSegmentedSort::SortKeys(scratch, bytes, in, out, slot.rows * length,
                                                      slot.rows, offsets, offsets + 1, slot.stream);
        };
        size_t bytes = 0;
        check(sort_rows(nullptr, bytes, nullptr, nullptr));
        const std::shared_ptr<void> scratch(on_gpu<Byte>(bytes), cudaFree);
        return [=](const int* in, int* out, const Chunk&) {
            size_t given = bytes;
            return sort_rows(scratch.get(), given, in, out);
        };
    };
    const Rows job(input(x, count).per_row(length), output(y, count).per_row(length));
    harness(job, set_up, one_each_way(x, count, y, count, rows, set_up({0, rows, nullptr})));
}

void iterate(const float* in, float* out, const Chunk& chunk) {
    launch(chunk.rows, chunk.stream, [=] __device__(size_t at) {
        float value = 0.3f;
        for (int step = 0, steps = in[at]; step < steps; ++step) value = 3.7f * value * (1 - value);
        out[at] = value;
    });
}

// The first tenth is blank, and the work then rises and falls.
void uneven(const Harness& harness) {
    constexpr size_t rows = 48 << 20;
    float *x = pinned<float>(rows), *y = pinned<float>(rows);
    for (size_t at = 0; at < rows; ++at)
        x[at] = at < rows / 10 ? 2 : 6000 * (1 - std::abs(2.0f * at / rows - 1));
    harness(Rows(input(x, rows), output(y, rows)), iterate,
            one_each_way(x, rows, y, rows, rows, iterate));
}

constexpr size_t width = 1920, height = 1080, pixels = width * height;

void to_grey(const Byte* colours, Byte* grey, size_t count, cudaStream_t stream) {
    launch(count, stream, [=] __device__(size_t at) {
        grey[at] =
            (77 * colours[3 * at] + 150 * colours[3 * at + 1] + 29 * colours[3 * at + 2]) >> 8;
    });
}

void frame(const Harness& harness) {
    Byte *x = randomise(pinned<Byte>(3 * pixels), 3 * pixels, 256), *y = pinned<Byte>(pixels);
    auto compute = [](const Byte* in, Byte* out, const Chunk& chunk) {
        to_grey(in, out, chunk.rows * width, chunk.stream);
    };
    const Rows job(input(x, 3 * pixels).per_row(3 * width), output(y, pixels).per_row(width));
    harness(job, compute, one_each_way(x, 3 * pixels, y, pixels, height, compute));
}

// The source stands for a decoder, and the sink keeps a sum for each frame.
void frames(const Harness& harness) {
    constexpr size_t count = 300, in_clip = 29;
    std::vector<Byte> clip(in_clip * 3 * pixels);
    randomise(clip.data(), clip.size(), 256);
    size_t next = 0;
    std::vector<size_t> sums;
    auto decode = [&](Byte* data, size_t) -> size_t {
        if (next == count) return next = 0;
        std::memcpy(data, &clip[next++ % in_clip * 3 * pixels], 3 * pixels);
        return 3 * pixels;
    };
    auto keep = [&](const Byte* data, size_t bytes) {
        for (size_t at = 0; at < bytes; at += pixels)
            sums.push_back(
                std::hash<std::string_view>()({reinterpret_cast<const char*>(data + at), pixels}));
    };
    auto compute = [](const Byte* in, Byte* out, const Chunk& chunk) {
        to_grey(in, out, chunk.rows * pixels, chunk.stream);
    };
    auto plain = [&, x = pinned<Byte>(3 * pixels), y = pinned<Byte>(pixels),
                  room = on_gpu<Byte>(4 * pixels)] {
        while (decode(x, 3 * pixels) > 0) {
            compute(copy(room, x, 3 * pixels), room + 3 * pixels, whole(1));
            keep(copy(y, room + 3 * pixels, pixels), pixels);
        }
    };
    auto take_sums = [&] {
        std::vector<size_t> all = std::exchange(sums, {});
        return take(all.data(), all.size());
    };
    const Rows job(lanecast::source<Byte>(decode).per_row(3 * pixels),
                   lanecast::sink<Byte>(keep).per_row(pixels));
    harness(job, compute, {count, 3 * pixels, 1, plain, take_sums, true});
}

__global__ void count_bytes(const Byte* in, size_t count, unsigned* bins) {
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (size_t at = blockIdx.x * 256 + threadIdx.x; at < count; at += gridDim.x * 256)
        atomicAdd(own + in[at], 1);
    __syncthreads();
    atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
}

void histogram(const Harness& harness) {
    constexpr size_t rows = 300'000'007;
    Byte* x = randomise(pinned<Byte>(rows), rows, 251);
    std::vector<unsigned> bins(256);
    auto compute = [](const Byte* in, unsigned* out, const Chunk& chunk) {
        count_bytes<<<1024, 256, 0, chunk.stream>>>(in, chunk.rows, out);
    };
    auto from_zero = [=](const Byte* in, unsigned* out, const Chunk& chunk) {
        check(cudaMemset(out, 0, 256 * sizeof(unsigned)));
        compute(in, out, chunk);
    };
    harness(Rows(input(x, rows), lanecast::reduced(output(bins))), compute,
            one_each_way(x, rows, bins.data(), 256, rows, from_zero));
}

struct IsSmall {
    __device__ bool operator()(int value) const { return value < 300; }
};

void filter(const Harness& harness) {
    constexpr size_t rows = 60'000'000;
    int *x = randomise(pinned<int>(rows), rows, 1000), *y = pinned<int>(rows);
    size_t kept = 0;
    auto set_up = [](const lanecast::Slot& slot) {
        auto select = [=](void* scratch, size_t& bytes, const int* in,
                          lanecast::Selection<int> out) {
            return cub::DeviceSelect::If(scratch, bytes, in, out.data, out.count, slot.rows,
                                         IsSmall(), slot.stream);
        };
        size_t bytes = 0;
        check(select(nullptr, bytes, nullptr, {}));
        const std::shared_ptr<void> scratch(on_gpu<Byte>(bytes), cudaFree);
        return [=](const int* in, lanecast::Selection<int> out, const Chunk&) {
            size_t given = bytes;
            return select(scratch.get(), given, in, out);
        };
    };
    auto plain = [&, compute = set_up({0, rows, nullptr}), room = on_gpu<int>(2 * rows),
                  count = on_gpu<unsigned long long>(1)] {
        check(compute(copy(room, x, rows), {room + rows, count}, whole(rows)));
        unsigned long long selected = 0;
        kept = *copy(&selected, count, 1);
        copy(y, room + rows, kept);
    };
    const Rows job(input(x, rows), lanecast::selected(output(y, rows), kept));
    harness(job, set_up, {rows, sizeof(int), 1, plain, [&] { return take(y, kept); }});
}

constexpr size_t window = 256;

void sum_windows(const int* in, int* out, const Chunk& chunk) {
    launch(chunk.rows / window, chunk.stream, [=] __device__(size_t at) {
        int sum = 0;
        for (size_t index = 0; index < window; ++index) sum += in[at * window + index];
        out[at] = sum;
    });
}

// The reference needs a GPU that holds all of it.
void file(const Harness& harness) {
    constexpr size_t bytes = size_t{16} << 30, rows = bytes / sizeof(int), sums = rows / window;
    const std::string from = numbers_file(harness.path("large.bin"), bytes),
                      to = harness.path("sums.bin");
    auto plain = [&, room = on_gpu<int>(rows + sums)] {
        const void* x = map_file(from, bytes);
        sum_windows(copy(room, static_cast<const int*>(x), rows), room + rows, whole(rows));
        munmap(const_cast<void*>(x), bytes);
        std::vector<int> y(sums);
        lanecast::detail::write_file(to, take(copy(y.data(), room + rows, sums), sums));
    };
    auto take_file = [&] {
        std::ostringstream text;
        text << std::ifstream(to, std::ios::binary).rdbuf();
        std::filesystem::remove(to);
        return text.str();
    };
    const Rows job(lanecast::from_file<int>(from), lanecast::to_file<int>(to).every(window));
    harness(job, sum_windows, {rows, sizeof(int), window, plain, take_file, true});
}

constexpr long long line = 8192, radius = 7;

void box_sum(const float* in, float* out, const Chunk& chunk) {
    launch(chunk.rows * line, chunk.stream, [=] __device__(long long pixel) {
        float sum = 0;
        for (int down = -radius; down <= radius; ++down) {
            for (int right = -radius; right <= radius; ++right) {
                const long long column = pixel % line + right;
                if (column >= 0 && column < line) sum += in[pixel + down * line + right];
            }
        }
        out[pixel] = sum;
    });
}

void stencil(const Harness& harness) {
    constexpr size_t rows = 7001, count = rows * line, halo = radius * line;
    float *x = randomise(pinned<float>(count), count, 15), *y = pinned<float>(count);
    auto plain = [=, in = on_gpu<float>(count + 2 * halo) + halo, out = on_gpu<float>(count)] {
        box_sum(copy(in, x, count), out, whole(rows));
        copy(y, out, count);
    };
    const Rows job(input(x, count).per_row(line).with_halo(radius), output(y, count).per_row(line));
    harness(job, box_sum, {rows, line * sizeof(float), 1, plain, [=] { return take(y, count); }});
}

int main(int count, char** words) try {
    const std::map<std::string, void (*)(const Harness&)> jobs{
        {"vector", vector}, {"mapped", mapped},       {"two-inputs", two_inputs},
        {"sort", sort},     {"uneven", uneven},       {"frame", frame},
        {"frames", frames}, {"histogram", histogram}, {"filter", filter},
        {"file", file},     {"stencil", stencil}};
    if (count != 5 || jobs.count(words[1]) == 0)
        throw std::runtime_error("usage: jobs JOB sample|sweep FILE SCRATCH_FOLDER");
    jobs.at(words[1])(Harness(words[2], words[3], words[4]));
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
