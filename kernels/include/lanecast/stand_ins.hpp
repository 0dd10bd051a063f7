// Sampling leaves a job's outputs alone, and must read its sources more than once. These stores
// take their places.

#pragma once

#include "layout.hpp"
#include "resources.hpp"

namespace lanecast::detail {

// Ordinary memory that takes a run's output from its start, wherever in the job that run begins.
class Scratch : public Store {
public:
    explicit Scratch(size_t bytes) : memory_(bytes), whole_(memory_.data(), bytes) {}

    const char* data() const { return whole_.address(); }
    size_t written() const { return written_; }

    void begin() override { written_ = 0; }

    void write(const char* from, size_t, size_t bytes, Crew& crew) override {
        whole_.write(from, written_, bytes, crew);
        written_ += bytes;
    }

private:
    HostBytes memory_;
    MemoryStore whole_;
    size_t written_ = 0;
};

// Has the size of another store, so that the last chunk has as many elements, and passes on to
// `inner`.
class Sized : public Store {
public:
    Sized(std::optional<size_t> bytes, std::shared_ptr<Store> inner)
        : bytes_(bytes), inner_(std::move(inner)) {}

    std::optional<size_t> bytes() const override { return bytes_; }
    void begin() override { inner_->begin(); }

    void write(const char* from, size_t at, size_t bytes, Crew& crew) override {
        inner_->write(from, at, bytes, crew);
    }

private:
    std::optional<size_t> bytes_;
    std::shared_ptr<Store> inner_;
};

// The job with each output in the store that `stand_in` gives for it. If that is none, it is
// dropped.
template <class StandIn>
Layout with_outputs_in(Layout layout, StandIn stand_in) {
    for (Array& array : layout.arrays) {
        if (array.role == Role::input) continue;
        array.selected_count = nullptr;
        std::shared_ptr<Store> store = stand_in(std::as_const(array));
        if (store == array.store) continue;
        array.store = std::make_shared<Sized>(array.store->bytes(),
                                              store ? store : std::make_shared<Store>());
    }
    return layout;
}

// What a source gave.
class Recording : public MemoryStore {
public:
    explicit Recording(std::vector<char> data)
        : MemoryStore(data.data(), data.size()), data_(std::move(data)) {}

private:
    std::vector<char> data_;
};

}  // namespace lanecast::detail
