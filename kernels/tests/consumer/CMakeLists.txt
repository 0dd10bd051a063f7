# Takes the header from the checkout in SOURCE, or else from an installed package.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES CXX)

if(SOURCE)
    include(FetchContent)
    FetchContent_Declare(lanecast SOURCE_DIR ${SOURCE})
    FetchContent_MakeAvailable(lanecast)
else()
    find_package(lanecast 0.1 REQUIRED)
endif()

set(CMAKE_CXX_STANDARD 14)
add_library(consumer OBJECT consumer.cpp)
target_link_libraries(consumer PRIVATE lanecast::lanecast)
target_compile_options(consumer PRIVATE -fsyntax-only)
