"""Times the plans that the prediction cannot tell apart, for as long as there is time.

Real kernels on several streams fill each other's gaps by some percent, which no sample shows.
"""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import torch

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
# Beside the most streams in depth order, these are tried at the leading size.
VARIANTS = [("stages", 3), ("depth", 3), ("depth", 2), ("breadth", 4)]


class Trial:
    def __init__(self, run: Callable[[Cut], object], deadline: float, start_up: float) -> None:
        """The first of all runs takes `start_up` seconds longer."""
        self.run, self.deadline, self.start_up = run, deadline, start_up
        self.seconds: dict[Cut, list[float]] = {}

    def fastest(
        self, predicted: dict[Cut, float], between: Callable[[Cut], list[int]], setup: float
    ) -> Cut:
        """`predicted` has each plan's seconds, the best first. `between` gives rows near a plan's
        that were not sampled, for which a library may take `setup` seconds to get ready."""
        best, usual = next(iter(predicted.items()))
        close = sorted(
            (cut for cut in predicted if predicted[cut] <= CLOSE * usual), key=predicted.__getitem__
        )
        widest = widest_of_each_size(close)
        # Untimed, more streams are the better guess.
        guess = next((cut for cut in widest if cut.rows == best.rows), best)
        if len(close) == 1 or not self.has_time(self.start_up + FEWEST_RUNS * usual):
            return guess

        self.enter([guess, *widest, best], usual)
        rows = self.leader(guess).rows
        variants = (Cut(rows, buffers, order) for order, buffers in VARIANTS)
        self.enter((cut for cut in variants if cut in close), usual)
        self.time_contenders(FIRST_ROUND)

        leader = self.leader(guess)
        alike = dict.fromkeys(
            [leader, *widest_of_each_size(cut for cut in close if cut.rows == leader.rows)]
        )
        self.enter(
            (replace(cut, rows=rows) for cut in alike for rows in between(cut)), usual, setup
        )
        for margin in FINAL_ROUNDS:
            self.time_contenders(margin)
        return self.leader(guess)

    def enter(self, cuts: Iterable[Cut], usual: float, setup: float = 0) -> None:
        timings = max(1, min(FIRST_TIMINGS, int(BRIEF_SECONDS / usual)))
        for cut in cuts:
            # The first run fills the allocator's caches, so it takes longer and does not count.
            if cut not in self.seconds and self.has_time(setup + (2 + timings) * usual):
                with contextlib.suppress(torch.cuda.OutOfMemoryError):
                    self.run(cut)
                    for _ in range(timings):
                        self.time(cut)

    def time_contenders(self, margin: float) -> None:
        least = min(map(self.median, self.seconds), default=0)
        contenders = [cut for cut in self.seconds if self.median(cut) <= margin * least]
        if len(contenders) > 1 and self.has_time(margin * sum(map(self.median, contenders))):
            for cut in contenders:
                self.time(cut)

    def has_time(self, seconds: float) -> bool:
        return time.perf_counter() + seconds < self.deadline

    def time(self, cut: Cut) -> None:
        start = time.perf_counter()
        self.run(cut)
        self.seconds.setdefault(cut, []).append(time.perf_counter() - start)

    def median(self, cut: Cut) -> float:
        return statistics.median(self.seconds[cut])

    def leader(self, otherwise: Cut) -> Cut:
        return min(self.seconds, key=self.median, default=otherwise)


def widest_of_each_size(cuts: Iterable[Cut]) -> list[Cut]:
    """In depth order, on as many streams as there are chunks or room for."""
    widest: dict[int, Cut] = {}
    for cut in cuts:
        if cut.order == "depth" and cut.buffers >= widest.get(cut.rows, cut).buffers:
            widest[cut.rows] = cut
    return list(widest.values())
