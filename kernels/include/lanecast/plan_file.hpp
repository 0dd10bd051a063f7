// Reads and writes the files of `lanecast tune --save-plan`. They are TOML, with one value a line.

#pragma once

#include <algorithm>
#include <charconv>
#include <set>
#include <string_view>

#include "draft.hpp"
#include "plan.hpp"

namespace lanecast {
namespace detail {

inline constexpr int plan_version = 1;

inline std::string_view trimmed(std::string_view text, const char* dropped = " \t\r") {
    text.remove_prefix(std::min(text.find_first_not_of(dropped), text.size()));
    return text.substr(0, text.find_last_not_of(dropped) + 1);
}

// These say whether `text` is such a value.
template <class Number>
bool read_value(std::string_view text, Number& number) {
    std::string digits(text);
    digits.erase(std::remove(digits.begin(), digits.end(), '_'), digits.end());
    const char* end = digits.data() + digits.size();
    const auto [stop, failure] = std::from_chars(digits.data(), end, number);
    return failure == std::errc() && stop == end;
}

template <class Choice, size_t count>
bool read_value(std::string_view text, const std::array<const char*, count>& words,
                Choice& choice) {
    const auto found = std::find(words.begin(), words.end(), text);
    if (found != words.end()) choice = static_cast<Choice>(found - words.begin());
    return found != words.end();
}

inline bool read_field(const std::string& key, std::string_view value, Plan& plan) {
    if (key == "chunk_bytes") return read_value(value, plan.chunk_bytes);
    if (key == "streams") return read_value(value, plan.streams);
    if (key == "order") return read_value(value, order_words, plan.order);
    if (key == "memory") return read_value(value, memory_words, plan.memory);
    if (key == "graph") return read_value(value, std::array{"false", "true"}, plan.graph);
    if (key == "gpus") return read_value(value, plan.gpus);
    if (key == "threads") return read_value(value, plan.threads);
    if (key == "job") plan.job = value;
    return key == "job";
}

}  // namespace detail

inline Plan load_plan(const std::string& path) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    std::ifstream file(path);
    if (!file) throw Error("cannot read " + path, cudaErrorOperatingSystem);
    Plan plan;
    std::set<std::string> keys;
    int number = 0;
    for (std::string line; std::getline(file, line);) {
        if (++number == 1 && line.rfind(byte_order_mark, 0) == 0)
            line.erase(0, byte_order_mark.size());
        const std::string text(detail::trimmed(std::string_view(line).substr(0, line.find('#'))));
        if (text.empty()) continue;
        const size_t equals = std::min(text.find('='), text.size() - 1);
        const std::string key(detail::trimmed(std::string_view(text).substr(0, equals)));
        const auto value =
            detail::trimmed(detail::trimmed(std::string_view(text).substr(equals + 1)), "\"'");
        const std::string place = path + ":" + std::to_string(number) + ": ";
        if (!keys.insert(key).second) throw Error(place + "`" + key + "` is given twice");
        if (key == "version" && value != std::to_string(detail::plan_version)) {
            throw Error(place + "this header reads plans of version 1; build with a newer one");
        }
        if (key != "version" && !detail::read_field(key, value, plan)) {
            throw Error(place + "a plan cannot have `" + text +
                        "`. Write one with `lanecast tune --save-plan`");
        }
    }
    for (const char* needed : {"version", "chunk_bytes", "streams", "order", "memory"}) {
        if (keys.count(needed) == 0)
            throw Error(path + " is no whole plan: it has no `" + needed + "`");
    }
    return plan;
}

inline void save_plan(const std::string& path, const Plan& plan) {
    std::string text = "version = " + std::to_string(detail::plan_version) + "\n";
    if (!plan.job.empty()) text += "job = \"" + plan.job + "\"\n";
    text += "chunk_bytes = " + std::to_string(plan.chunk_bytes) + "\n";
    text += "streams = " + std::to_string(plan.streams) + "\n";
    text += "order = \"" + detail::word_for(plan.order) + "\"\n";
    text += "memory = \"" + detail::word_for(plan.memory) + "\"\n";
    text += std::string("graph = ") + (plan.graph ? "true" : "false") + "\n";
    text += "gpus = " + std::to_string(plan.gpus) + "\n";
    detail::write_file(path, text + "threads = " + std::to_string(plan.threads) + "\n");
}

}  // namespace lanecast
