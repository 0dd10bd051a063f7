"""The time that a pipeline has to choose its plan."""

import time

# A function that compiles for each size must not hold the caller up without end.
MOST_EXCUSED_FACTOR = 5


class Deadline:
    """Warming up does not count, so the first plan of a process is chosen as well as later ones."""

    def __init__(self, seconds: float) -> None:
        self.end = time.perf_counter() + seconds
        self.excusable = MOST_EXCUSED_FACTOR * seconds

    def allows(self, seconds: float, warm_up: float = 0) -> bool:
        return time.perf_counter() + seconds + max(0, warm_up - self.excusable) < self.end

    def excuse(self, warm_up: float) -> None:
        excused = min(max(0, warm_up), self.excusable)
        self.end += excused
        self.excusable -= excused
