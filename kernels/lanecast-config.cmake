include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/lanecast-targets.cmake)
