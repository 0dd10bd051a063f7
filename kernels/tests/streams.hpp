// Tests sources, sinks and files.

#pragma once

#include "many_arrays.hpp"

// Gives 1, 2, 3 and so on up to `last`, at most seven at a time, and then ends or fails.
static auto counting_source(int last, bool fails = false) {
    return lanecast::source<int>([=, next = 1](int* data, size_t most) mutable {
        if (fails && next > last) throw std::runtime_error("the camera is gone");
        const size_t count = std::min<size_t>({most, 7, static_cast<size_t>(last + 1 - next)});
        for (size_t index = 0; index < count; ++index) data[index] = next++;
        return count;
    });
}

static auto sink_into(std::vector<int>& all) {
    return lanecast::sink<int>(
        [&](const int* data, size_t count) { all.insert(all.end(), data, data + count); });
}

static void a_source_of_any_length_reaches_the_sink_in_order() {
    for (const int length : {0, 1, 60, 103}) {
        for (const Plan& plan : host_plans(sizeof(int), {10, 200})) {
            if (plan.memory != Memory::staged) continue;
            std::vector<int> y;
            lanecast::run(plan, Rows(counting_source(length), sink_into(y)), doubling());
            assert(y.size() == static_cast<size_t>(length) && is_doubled(y.data(), length));
        }
    }
}

static void a_source_is_read_no_further_ahead_than_the_slots_hold() {
    std::atomic<int> read{0}, written{0};
    auto source = lanecast::source<int>([&](int* data, size_t) {
        assert(read - written <= 2 * 3);
        *data = 0;
        return read < 200 ? ++read, 1 : 0;
    });
    auto sink = lanecast::sink<int>([&](const int*, size_t) { ++written; });
    lanecast::run({sizeof(int), 3, Order::stages, Memory::staged}, Rows(source, sink), doubling());
    assert(written == 200);
}

// As a camera that is steered by each result would.
static void a_result_is_delivered_while_the_source_waits_for_it() {
    std::atomic<int> read{0}, written{0};
    auto source = lanecast::source<int>([&](int* data, size_t) {
        const bool has_result =
            lanecast::detail::spin_until([&] { return written == read; }, std::chrono::seconds(60));
        assert(has_result);
        *data = 0;
        return read < 5 ? ++read, 1 : 0;
    });
    auto sink = lanecast::sink<int>([&](const int*, size_t) { ++written; });
    lanecast::run({sizeof(int), 3, Order::stages, Memory::staged}, Rows(source, sink), doubling());
    assert(written == 5);
}

static void what_fails_halfway_is_named_and_leaves_no_part_of_a_file(const std::string& path) {
    for (const Plan& plan : host_plans(sizeof(int), {10})) {
        if (plan.memory != Memory::staged) continue;
        auto refuses = [&](const std::string& cause, const auto& job) {
            return is_refused(cause, [&] { lanecast::run(plan, job, doubling()); });
        };
        std::vector<int> y;
        assert(refuses("source failed after 55 elements: the camera is gone",
                       Rows(counting_source(55, true), sink_into(y))));
        assert(y.size() == 50 && is_doubled(y.data(), 50));
        assert(refuses("unequal rows: input 1 has only 42", Rows(counting_source(42), output(y))));
        assert(refuses("input 1 ended within row 21",
                       Rows(counting_source(43).per_row(2), sink_into(y))));

        int calls = 0;
        auto full = lanecast::sink<int>([&](const int*, size_t) {
            if (++calls == 3) throw std::runtime_error("the disk is full");
        });
        assert(refuses("sink failed after 20 elements: the disk is full",
                       Rows(counting_source(999), full)) &&
               calls == 3);

        lanecast::detail::write_file(path, "earlier");
        assert(refuses("the camera is gone",
                       Rows(counting_source(55, true), lanecast::to_file<int>(path))));
        assert(text_of(path) == "earlier");
    }
    for (const auto& file :
         std::filesystem::directory_iterator(std::filesystem::path(path).parent_path())) {
        assert(!has(file.path().string(), ".draft"));
    }
    assert(
        is_refused("cannot read /no/data.bin", [] { lanecast::from_file<int>("/no/data.bin"); }));
}

static void a_file_is_read_and_written_in_chunks(const std::string& path) {
    const std::vector<int> x = counting(100'003);
    lanecast::detail::write_file(path + ".in",
                                 {reinterpret_cast<const char*>(x.data()), 4 * x.size()});
    const Rows job(lanecast::from_file<int>(path + ".in"), lanecast::to_file<int>(path + ".out"));
    lanecast::sample(path, job, doubling());
    assert(!std::filesystem::exists(path + ".out"));
    assert(has(text_of(path), "runs = 1\n") &&
           has(text_of(path), "{ bytes = 400012, memory = \"file\" }"));
    lanecast::run({160'000, 2, Order::stages, Memory::staged, false, 1, 3}, job, doubling());
    const std::string written = text_of(path + ".out");
    assert(written.size() == 4 * x.size() &&
           is_doubled(reinterpret_cast<const int*>(written.data()), x.size()));
}

static void what_sampling_takes_from_a_source_reaches_the_sink(const std::string& path) {
    std::vector<int> y;
    lanecast::sample(path, Rows(counting_source(103), sink_into(y)), doubling());
    assert(y.size() == 103 && is_doubled(y.data(), 103));
    assert(has(text_of(path), "{ bytes = 412, memory = \"stream\" }"));
}
