"""Times the plans that the prediction cannot tell apart, for as long as there is time."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterable

import torch

from lanecast.torch._deadline import Deadline
from lanecast.torch._runner import Cut

# Plans that are predicted within this factor of the best take part.
CLOSE = 1.15
# Each round times those again that are within its factor of the leader.
FIRST_ROUND = 1.04
FINAL_ROUNDS = [1.12, 1.08, 1.06, 1.05, 1.04, 1.04, 1.03, 1.03, 1.02, 1.02, 1.02, 1.02]
# A plan is timed up to this often at once, while that takes no longer than BRIEF_SECONDS.
FIRST_TIMINGS = 3
BRIEF_SECONDS = 0.02
# With time for fewer runs there is no trial. For the ample number, sampling ends early.
FEWEST_RUNS = 5
AMPLE_RUNS = 10


class Trial:
    def __init__(self, run: Callable[[Cut], object], deadline: Deadline, start_up: float) -> None:
        """The first of all runs takes `start_up` seconds longer."""
        self.run, self.deadline, self.start_up = run, deadline, start_up
        self.seconds: dict[Cut, list[float]] = {}

    def fastest(
        self, predicted: dict[Cut, float], between: Callable[[Cut], list[Cut]], setup: float
    ) -> Cut:
        """`predicted` has each plan's seconds, the best first. `between` gives plans near one whose
        sizes were not sampled, for which a library may take `setup` seconds to get ready."""
        best, usual = next(iter(predicted.items()))
        close = sorted(
            (cut for cut in predicted if predicted[cut] <= CLOSE * usual), key=predicted.__getitem__
        )
        deepest = deepest_of_each_size(close)
        # Untimed, more buffers are the better guess, as they even out the host's pace.
        guess = next(cut for cut in deepest if cut.rows == best.rows)
        if len(close) == 1 or not self.deadline.allows(FEWEST_RUNS * usual, self.start_up):
            return guess

        self.enter([guess, *deepest], usual)
        rows = self.leader(guess).rows
        self.enter((cut for cut in close if cut.rows == rows), usual)
        self.time_contenders(FIRST_ROUND)
        self.enter(between(self.leader(guess)), usual, setup)
        for margin in FINAL_ROUNDS:
            self.time_contenders(margin)
        return self.leader(guess)

    def enter(self, cuts: Iterable[Cut], usual: float, setup: float = 0) -> None:
        timings = max(1, min(FIRST_TIMINGS, int(BRIEF_SECONDS / usual)))
        for cut in cuts:
            if cut not in self.seconds and self.deadline.allows((1 + timings) * usual, setup):
                with contextlib.suppress(torch.cuda.OutOfMemoryError):
                    # The first run fills the allocator's caches, so it only warms up.
                    first = self.timed(cut)
                    self.seconds[cut] = [self.timed(cut) for _ in range(timings)]
                    self.deadline.excuse(first - self.median(cut))

    def time_contenders(self, margin: float) -> None:
        least = min(map(self.median, self.seconds), default=0)
        contenders = [cut for cut in self.seconds if self.median(cut) <= margin * least]
        if len(contenders) > 1 and self.deadline.allows(margin * sum(map(self.median, contenders))):
            for cut in contenders:
                self.seconds[cut].append(self.timed(cut))

    def timed(self, cut: Cut) -> float:
        start = time.perf_counter()
        self.run(cut)
        return time.perf_counter() - start

    def median(self, cut: Cut) -> float:
        return statistics.median(self.seconds[cut])

    def leader(self, otherwise: Cut) -> Cut:
        return min(self.seconds, key=self.median, default=otherwise)


def deepest_of_each_size(cuts: Iterable[Cut]) -> list[Cut]:
    """Those with the most buffers."""
    deepest: dict[int, Cut] = {}
    for cut in cuts:
        if cut.rows not in deepest or cut.buffers > deepest[cut.rows].buffers:
            deepest[cut.rows] = cut
    return list(deepest.values())
