// Turns every failure into one kind of exception.

#pragma once

#include <cuda_runtime_api.h>

#include <exception>
#include <stdexcept>
#include <string>

namespace lanecast {

class Error : public std::runtime_error {
public:
    explicit Error(const std::string& what, cudaError_t status = cudaErrorInvalidValue)
        : std::runtime_error("lanecast: " + what), status_(status) {}

    cudaError_t status() const { return status_; }

private:
    cudaError_t status_;
};

namespace detail {

inline void check(cudaError_t status, const char* during) {
    if (status == cudaSuccess) return;
    // Otherwise the caller's next check of a launch would find this error again.
    cudaGetLastError();
    throw Error(std::string(during) + " failed: " + cudaGetErrorString(status), status);
}

#define LANECAST_CALL(function, ...) ::lanecast::detail::check(function(__VA_ARGS__), #function)

// An error that the caller has already handled would be taken for that of the job's first launch.
inline void forget_earlier_error() { cudaGetLastError(); }

// Throws the exception that is being handled, nested in an Error that says where it came from.
[[noreturn]] inline void throw_as_error(const std::string& failure) {
    try {
        throw;
    } catch (const std::exception& cause) {
        std::throw_with_nested(Error(failure + ": " + cause.what(), cudaErrorUnknown));
    } catch (...) {
        std::throw_with_nested(Error(failure, cudaErrorUnknown));
    }
}

}  // namespace detail
}  // namespace lanecast
