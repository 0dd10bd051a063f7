// Tests jobs of several arrays, with outputs of every kind.

#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.hpp"

using lanecast::input, lanecast::output, lanecast::reduced, lanecast::Rows, lanecast::selected;

// Row i has the pair (2i + 1, 2i + 2) and the weight i + 1.
struct Mixture {
    static constexpr size_t rows = 103, row_bytes = 2 * sizeof(int) + sizeof(short);
    std::vector<int> pairs = counting(2 * rows);
    std::vector<short> weights = counting<short>(rows);
    std::vector<long> products = std::vector<long>(rows);
    std::vector<int> tenths = std::vector<int>(11), bins = std::vector<int>(4),
                     thirds = std::vector<int>(40);
    std::array<int, 1> most{};
    size_t third_count = 0;

    auto job() {
        auto larger = [](int one, int other) { return std::max(one, other); };
        return Rows(input(pairs).per_row(2), input(weights).with_halo(1), output(products),
                    output(tenths).every(10), reduced(output(bins)),
                    reduced(output(most), larger, -1000), selected(output(thirds), third_count));
    }

    static cudaError_t compute(const int* pair, const short* weight, long* product, int* tenth,
                               int* bin, int* largest, lanecast::Selection<int> third,
                               const Chunk& chunk) {
        return fake::launch(chunk.stream, [=] {
            for (long row = 0; row < static_cast<long>(chunk.rows); ++row) {
                product[row] = (pair[2 * row] + pair[2 * row + 1]) * weight[row - 1];
                if (row % 10 == 0) tenth[row / 10] = weight[row];
                ++bin[weight[row] % 4];
                *largest = std::max(*largest, -weight[row]);
                if (weight[row] % 3 == 0) third.data[(*third.count)++] = weight[row];
            }
        });
    }

    void take_right_outputs() {
        for (size_t row = 0; row < rows; ++row)
            assert(products[row] == static_cast<long>((4 * row + 3) * row));
        for (int index = 0; index < 11; ++index) assert(tenths[index] == 10 * index + 1);
        assert((bins == std::vector{25, 26, 26, 26}) && most[0] == -1 && third_count == 34);
        for (int index = 0; index < 34; ++index) assert(thirds[index] == 3 * index + 3);
        for (auto* ints : {&tenths, &bins, &thirds}) std::fill(ints->begin(), ints->end(), 7);
        std::fill(products.begin(), products.end(), 7);
    }
};

static void every_kind_of_output_is_right_under_every_plan() {
    Mixture data;
    for (const Plan& plan : host_plans(Mixture::row_bytes, {10, 50, 999})) {
        {
            lanecast::Runner runner(plan, data.job(), Mixture::compute);
            assert(fake::registered.empty() == (plan.memory != Memory::registered));
            for (int run = 0; run < 2; ++run) {
                runner.run();
                data.take_right_outputs();
            }
        }
        assert(fake::holds_nothing());
    }
}

static void a_sample_describes_each_array_and_leaves_the_outputs_alone(const std::string& path) {
    Mixture data;
    lanecast::sample(path, data.job(), Mixture::compute);
    assert(data.bins == std::vector<int>(4) && data.products == std::vector<long>(103) &&
           data.third_count == 0);
    const std::string text = text_of(path);
    assert(has(text, "input = 1030\n") && has(text, "align = 100\nhalo = 4\nreduced = 20\n"));
    assert(has(
        text, "{ bytes = 824, memory = \"ordinary\" },\n  { bytes = 206, memory = \"ordinary\" }"));
    // 33 of the 100 rows in whole steps are selected.
    assert(has(text, "{ bytes = 136, memory = \"ordinary\", selected = true }"));
    assert(has(text, "read_time") && has(text, "write_time") && has(text, "staging_threads"));
}

static auto doubling() {
    return [](const int* in, int* out, const Chunk& chunk) {
        return fake::launch(chunk.stream, [=] {
            std::transform(in, in + chunk.rows, out, [](int x) { return 2 * x; });
        });
    };
}

static bool is_doubled(const int* y, size_t count) {
    const std::vector<int> x = counting(count);
    return std::equal(x.begin(), x.end(), y, [](int one, int twice) { return 2 * one == twice; });
}

static void several_threads_stage_arrays_of_any_size_and_alignment() {
    const std::vector<int> x = counting(300'007);
    std::vector<int> y(x.size() + 2);
    const Rows job(input(x), output(y.data() + 1, x.size()));
    lanecast::run({400'004, 2, Order::stages, Memory::staged, false, 1, 4}, job, doubling());
    assert(is_doubled(y.data() + 1, x.size()) && y.front() == 0 && y.back() == 0);
}

static void arrays_may_stay_on_the_gpu(const std::string& path) {
    const std::vector<int> x = counting(100);
    const auto memory = lanecast::detail::device_memory(400);
    int* y = static_cast<int*>(memory.get());
    const Rows job(input(x), output(y, 100));
    lanecast::run({120, 2, Order::stages, Memory::staged}, job, doubling());
    assert(is_doubled(y, 100));
    lanecast::sample(path, job, doubling());
    assert(has(text_of(path), "{ bytes = 400, memory = \"device\" }"));
    lanecast::run({120, 2, Order::stages, Memory::pinned, true},
                  Rows(input(y, 100), output(y, 100)), doubling());
    assert(y[0] == 4 && y[99] == 400);
}

static void a_mapped_file_is_never_registered(const std::string& path) {
    const std::vector<int> x = counting(100);
    std::vector<int> y(100);
    lanecast::detail::write_file(path + ".bin", {reinterpret_cast<const char*>(x.data()), 400});
    const int file = open((path + ".bin").c_str(), O_RDONLY);
    void* mapped = mmap(nullptr, 400, PROT_READ, MAP_SHARED, file, 0);
    const Rows job(input(static_cast<const int*>(mapped), 100), output(y));
    {
        lanecast::Runner runner({120, 2, Order::stages, Memory::registered}, job, doubling());
        runner.run();
        assert(is_doubled(y.data(), 100) && fake::registered.size() == 1 &&
               fake::is_registered(y.data()));
    }
    lanecast::sample(path, job, doubling());
    assert(has(text_of(path), "{ bytes = 400, memory = \"mapped\" }"));
    munmap(mapped, 400);
    close(file);
}

static void each_slot_is_set_up_once_for_each_size() {
    const auto memory = lanecast::detail::pinned_memory(2 * 400);
    int *x = static_cast<int*>(memory.get()), *y = x + 100;
    std::iota(x, y, 1);
    Rows job(input(x, 100), output(y, 100));
    job.concurrent = true;
    for (const bool graph : {false, true}) {
        std::vector<std::pair<size_t, size_t>> made;
        auto set_up = [&](const lanecast::Slot& slot) {
            assert(fake::capture == nullptr);
            made.emplace_back(slot.index, slot.rows);
            return [slot, scratch = std::make_unique<int[]>(slot.rows)](const int* in, int* out,
                                                                        const Chunk& chunk) {
                assert(chunk.slot == slot.index && chunk.rows == slot.rows &&
                       chunk.stream == slot.stream);
                int* own = scratch.get();
                fake::launch(chunk.stream, [=] { std::copy_n(in, chunk.rows, own); });
                return doubling()(own, out, chunk);
            };
        };
        lanecast::Runner runner({60, 3, Order::depth, Memory::pinned, graph}, job, set_up);
        for (int run = 0; run < 5; ++run) {
            std::fill_n(y, 100, 0);
            runner.run();
            assert(is_doubled(y, 100));
        }
        assert(
            (made == std::vector<std::pair<size_t, size_t>>{{0, 15}, {1, 15}, {2, 15}, {0, 10}}));
    }
}

static void mistakes_among_arrays_are_named(const std::string& path) {
    const Plan plan{100, 2, Order::stages, Memory::staged};
    Mixture data;
    auto refuses = [&](const std::string& cause) {
        return is_refused(cause, [&] { lanecast::run(plan, data.job(), Mixture::compute); });
    };
    data.thirds.resize(33);
    assert(refuses("output 5 has room for 33 elements"));
    data.tenths.resize(10);
    assert(refuses(
        "unequal rows: input 1 has 103, for which output 2 needs 11 elements, and it has 10"));
    data.weights.resize(102);
    assert(refuses("for which input 2 needs 103 elements, and it has 102"));
    data.pairs.resize(205);
    assert(refuses("input 1 has 820 bytes, which are no whole number of its rows of 8"));

    const std::vector<int> x = counting(100);
    std::array<int, 1> last{};
    auto last_of = [](const int* in, int* out, const Chunk& chunk) {
        return fake::launch(chunk.stream, [=] { *out = in[chunk.rows - 1]; });
    };
    const Rows summed(input(x), reduced(output(last)));
    assert(is_refused("another way to combine", [&] { lanecast::sample(path, summed, last_of); }));
}

static void a_selection_may_come_in_any_order_but_must_be_the_same(const std::string& path) {
    const std::vector<int> x = counting(100);
    std::vector<int> y(100);
    auto backwards = [](bool depends_on_the_cut) {
        return [=](const int* in, lanecast::Selection<int> odd, const Chunk& chunk) {
            return fake::launch(chunk.stream, [=] {
                for (size_t row = chunk.rows; row-- > 0;) {
                    if ((depends_on_the_cut ? row : in[row]) % 2 == 1)
                        odd.data[(*odd.count)++] = in[row];
                }
            });
        };
    };
    const Rows job(input(x), selected(output(y)));
    lanecast::sample(path, job, backwards(false));
    assert(is_refused("changes element", [&] { lanecast::sample(path, job, backwards(true)); }));
}
