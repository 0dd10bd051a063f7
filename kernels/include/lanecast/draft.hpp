// Writes a file that appears whole or not at all.

#pragma once

#include <filesystem>
#include <fstream>
#include <random>
#include <string>

#include "error.hpp"

namespace lanecast::detail {

class Draft {
public:
    explicit Draft(const std::string& path) : name_(path) {
        // A link is followed, and a device or a pipe cannot be replaced.
        std::error_code unknown;
        target_ = std::filesystem::weakly_canonical(path, unknown);
        if (unknown || std::filesystem::is_other(path, unknown)) {
            file_.open(path, std::ios::binary);
        } else {
            draft_ = target_.string() + ".draft" + std::to_string(std::random_device()());
            file_.open(draft_, std::ios::binary);
            const auto earlier = std::filesystem::status(target_, unknown);
            if (!unknown) std::filesystem::permissions(draft_, earlier.permissions(), unknown);
        }
        if (!file_) fail();
    }

    ~Draft() {
        file_.close();
        std::error_code already_gone;
        if (!draft_.empty()) std::filesystem::remove(draft_, already_gone);
    }

    void write(const char* data, size_t bytes) {
        if (!file_.write(data, static_cast<std::streamsize>(bytes))) fail();
    }

    void publish() {
        file_.close();
        std::error_code failure;
        if (file_ && !draft_.empty()) std::filesystem::rename(draft_, target_, failure);
        if (!file_ || failure) fail();
    }

private:
    [[noreturn]] void fail() const {
        throw Error("cannot write " + name_, cudaErrorOperatingSystem);
    }

    std::string name_;
    std::filesystem::path target_, draft_;
    std::ofstream file_;
};

inline void write_file(const std::string& path, const std::string& text) {
    Draft draft(path);
    draft.write(text.data(), text.size());
    draft.publish();
}

}  // namespace lanecast::detail
