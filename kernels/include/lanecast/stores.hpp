// A store is where an array's data comes from or goes to: memory, a file, or a function.

#pragma once

#include <memory>
#include <optional>

#include "crew.hpp"
#include "draft.hpp"
#include "place.hpp"

namespace lanecast::detail {

// This one leaves a buffer as it is, and drops what it is given. All positions and sizes are in
// bytes.
class Store {
public:
    virtual ~Store() = default;

    virtual Place place() const { return Place::mixed; }
    // Where it is in memory, if it is.
    virtual char* address() const { return nullptr; }
    // Its size, if that is known before a run.
    virtual std::optional<size_t> bytes() const { return std::nullopt; }

    virtual void begin() {}
    // Gives less than `bytes` only at its end.
    virtual size_t read(char* /*to*/, size_t /*at*/, size_t bytes, Crew&) { return bytes; }
    virtual void write(const char* /*from*/, size_t /*at*/, size_t /*bytes*/, Crew&) {}
    virtual void end(bool /*is_complete*/) {}
};

class MemoryStore : public Store {
public:
    MemoryStore(const void* start, size_t bytes)
        : start_(static_cast<char*>(const_cast<void*>(start))), bytes_(bytes) {}

    Place place() const override { return place_of(start_, bytes_); }
    char* address() const override { return start_; }
    std::optional<size_t> bytes() const override { return bytes_; }

    size_t read(char* to, size_t at, size_t bytes, Crew& crew) override {
        crew.copy(to, start_ + at, bytes);
        return bytes;
    }

    void write(const char* from, size_t at, size_t bytes, Crew& crew) override {
        crew.copy(start_ + at, from, bytes);
    }

private:
    char* start_;
    size_t bytes_;
};

class InputFile : public Store {
public:
    explicit InputFile(std::string path) : path_(std::move(path)) {
        std::error_code failure;
        bytes_ = std::filesystem::file_size(path_, failure);
        if (failure) {
            throw Error("cannot read " + path_ + ": " + failure.message(),
                        cudaErrorOperatingSystem);
        }
    }

    Place place() const override { return Place::file; }
    std::optional<size_t> bytes() const override { return bytes_; }

    void begin() override {
        std::error_code failure;
        if (std::filesystem::file_size(path_, failure) == bytes_) return;
        throw Error(path_ + " has changed its size since the job was made",
                    cudaErrorOperatingSystem);
    }

    size_t read(char* to, size_t at, size_t bytes, Crew& crew) override {
        std::atomic<bool> has_failed{false};
        crew.share(bytes, [&](size_t part, size_t size) {
            std::ifstream file = take_reader();
            file.seekg(static_cast<std::streamoff>(at + part));
            if (!file.read(to + part, static_cast<std::streamsize>(size))) has_failed = true;
            const std::lock_guard lock(mutex_);
            idle_readers_.push_back(std::move(file));
        });
        if (!has_failed) return bytes;
        throw Error("cannot read " + path_ + " from byte " + std::to_string(at) + " on",
                    cudaErrorOperatingSystem);
    }

    void end(bool) override { idle_readers_.clear(); }

private:
    // Each thread needs a position of its own in the file.
    std::ifstream take_reader() {
        const std::lock_guard lock(mutex_);
        if (idle_readers_.empty()) return std::ifstream(path_, std::ios::binary);
        std::ifstream file = std::move(idle_readers_.back());
        idle_readers_.pop_back();
        return file;
    }

    std::string path_;
    size_t bytes_ = 0;
    std::mutex mutex_;
    std::vector<std::ifstream> idle_readers_;
};

class OutputFile : public Store {
public:
    explicit OutputFile(std::string path) : path_(std::move(path)) {}

    Place place() const override { return Place::file; }
    void begin() override { draft_ = std::make_unique<Draft>(path_); }
    void write(const char* from, size_t, size_t bytes, Crew&) override {
        draft_->write(from, bytes);
    }

    void end(bool is_complete) override {
        const std::unique_ptr<Draft> draft = std::move(draft_);
        if (draft && is_complete) draft->publish();
    }

private:
    std::string path_;
    std::unique_ptr<Draft> draft_;
};

class Source : public Store {
public:
    using Read = std::function<size_t(void* to, size_t most_elements)>;

    Source(Read read, size_t element_bytes)
        : read_(std::move(read)), element_bytes_(element_bytes) {}

    Place place() const override { return Place::stream; }
    void begin() override { has_ended_ = false; }

    size_t read(char* to, size_t at, size_t bytes, Crew&) override {
        size_t taken = 0;
        try {
            while (taken < bytes && !has_ended_) {
                const size_t most = (bytes - taken) / element_bytes_;
                const size_t count = read_(to + taken, most);
                if (count > most) throw std::length_error("it returned more than it was asked for");
                has_ended_ = count == 0;
                taken += count * element_bytes_;
            }
        } catch (...) {
            throw_as_error("a source failed after " +
                           std::to_string((at + taken) / element_bytes_) + " elements");
        }
        return taken;
    }

private:
    Read read_;
    size_t element_bytes_;
    bool has_ended_ = false;
};

class Sink : public Store {
public:
    using Write = std::function<void(const void* from, size_t elements)>;

    Sink(Write write, size_t element_bytes)
        : write_(std::move(write)), element_bytes_(element_bytes) {}

    Place place() const override { return Place::stream; }

    void write(const char* from, size_t at, size_t bytes, Crew&) override {
        try {
            if (bytes > 0) write_(from, bytes / element_bytes_);
        } catch (...) {
            throw_as_error("a sink failed after " + std::to_string(at / element_bytes_) +
                           " elements");
        }
    }

private:
    Write write_;
    size_t element_bytes_;
};

}  // namespace lanecast::detail
