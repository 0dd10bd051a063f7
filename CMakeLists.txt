# The target lanecast::lanecast, for the C++ header alone. Cargo builds the command.
cmake_minimum_required(VERSION 3.18)

file(STRINGS kernels/include/lanecast.hpp defines REGEX "^#define LANECAST_VERSION_")
string(REGEX MATCHALL "[0-9]+" numbers "${defines}")
list(JOIN numbers . version)
project(lanecast VERSION ${version} LANGUAGES CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
find_package(CUDAToolkit REQUIRED)
find_package(Threads REQUIRED)

# The program links the CUDA runtime itself, so that it never ends up with two of them.
add_library(lanecast INTERFACE)
add_library(lanecast::lanecast ALIAS lanecast)
target_compile_features(lanecast INTERFACE cxx_std_17 cuda_std_17)
target_link_libraries(lanecast INTERFACE CUDA::toolkit Threads::Threads)
target_include_directories(lanecast INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

set(package ${CMAKE_INSTALL_DATADIR}/cmake/lanecast)
write_basic_package_version_file(lanecast-config-version.cmake
    COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY kernels/include/ TYPE INCLUDE)
install(TARGETS lanecast EXPORT targets)
install(EXPORT targets NAMESPACE lanecast:: FILE lanecast-targets.cmake DESTINATION ${package})
install(FILES kernels/lanecast-config.cmake ${PROJECT_BINARY_DIR}/lanecast-config-version.cmake
    DESTINATION ${package})
