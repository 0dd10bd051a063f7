// The tests of the header share these.

#pragma once

#include <cassert>
#include <iostream>

#include "fake_runtime.hpp"
#include "lanecast.hpp"

using lanecast::Chunk, lanecast::Memory, lanecast::Order, lanecast::Plan;

static bool has(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

static std::string text_of(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

// 1, 2, 3 and so on, in ordinary memory.
template <class T = int>
static std::vector<T> counting(size_t count) {
    std::vector<T> numbers(count);
    std::iota(numbers.begin(), numbers.end(), T{1});
    return numbers;
}

// For arrays in ordinary memory, and chunks of these rows.
static std::vector<Plan> host_plans(size_t row_bytes, std::initializer_list<size_t> sizes) {
    std::vector<Plan> plans;
    for (Memory memory : {Memory::pageable, Memory::staged, Memory::registered}) {
        for (Order order : {Order::depth, Order::breadth, Order::stages, Order::skewed}) {
            for (size_t rows : sizes) {
                plans.push_back(
                    {rows * row_bytes, order == Order::skewed ? 2 : 1, order, memory, false, 1, 1});
                plans.push_back({rows * row_bytes, 3, order, memory, false, 1, 1});
                plans.push_back({rows * row_bytes, 2, order, memory, false, 2, 1});
            }
        }
    }
    return plans;
}

static std::vector<Plan> every_plan() {
    std::vector<Plan> plans;
    for (Memory memory : {Memory::pinned, Memory::pageable, Memory::staged, Memory::zero_copy}) {
        for (Order order : {Order::depth, Order::breadth, Order::stages, Order::skewed}) {
            for (size_t count : {4, 20, 200, 202, 999}) {
                for (int streams : {order == Order::skewed ? 2 : 1, 3}) {
                    plans.push_back({count * sizeof(int), streams, order, memory, false, 1, 1});
                    plans.push_back({count * sizeof(int), streams, order, memory, false, 2, 1});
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
        if (has(error.what(), cause)) return fake::is_idle();
        std::cerr << "refused for another cause: " << error.what() << '\n';
    }
    return false;
}
