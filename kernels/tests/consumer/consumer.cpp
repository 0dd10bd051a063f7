#include <lanecast.hpp>

static_assert(LANECAST_VERSION_MAJOR + LANECAST_VERSION_MINOR > 0);
