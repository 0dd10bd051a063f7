"""Foresees which pack is needed next, from what followed it last time."""

from collections import Counter

from lanecast.torch._offload.packs import Pack

# A pack, and how many turns it has had before in the same call of the model.
Turn = tuple[Pack, int]


class Order:
    """A pack that is used several times in a row has one turn."""

    def __init__(self, packs: list[Pack], usual: list[Pack]) -> None:
        self.followers: dict[Turn, Turn] = {
            (pack, 0): (follower, 0) for pack, follower in zip(packs, packs[1:] + packs[:1])
        }
        # How often the pack was used in each turn, when it last had that.
        self.runs: dict[Turn, int] = {}
        self.last: Turn | None = None
        self.turns: Counter[Pack] = Counter()
        self.in_a_row = 0
        for _ in range(2):
            self.begin_call()
            for pack in usual:
                self.note(pack)

    def begin_call(self) -> None:
        self.turns.clear()

    def note(self, pack: Pack) -> Turn:
        """Learns that `pack` runs now."""
        last = self.last
        if last and last[0] is pack and self.turns:
            self.in_a_row += 1
            return last
        turn = pack, self.turns[pack]
        self.turns[pack] += 1
        if last:
            self.followers[last], self.runs[last] = turn, self.in_a_row
        self.last, self.in_a_row = turn, 1
        return turn

    def will_run_again(self) -> bool:
        return self.last is not None and self.in_a_row < self.runs.get(self.last, 1)

    def after(self, turn: Turn) -> Turn:
        return self.followers.get(turn) or self.followers[turn[0], 0]
