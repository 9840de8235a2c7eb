"""Puts options together so that each meets each other one in few runs."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence

from harness.probes.explore.commands import Choice

ROUNDS = 3  # a third option may hide what two do together, so they meet again in other company
# For each round, and the late options. One with many values is in every long row, so the last are short.
_LONGEST_ROWS = (40, 16, 4, 16)
_TRIES = 2  # for a pair in rows that the tool refuses without saying why


class Pairs:
    """Of one command's options. A set of them is an int with a bit for each."""

    def __init__(self) -> None:
        self.round = 0
        self._choices: list[Choice] = []
        self._numbers: dict[str, int] = {}
        self._fitting: list[int] = []  # for each option, those that it can go with
        self._wanted: list[int] = []  # and those that it is yet to meet in this round
        self._met: list[int] = []
        self._failures: Counter[tuple[int, int]] = Counter()
        self._rows: set[int] = set()
        self._late: list[Choice] = []

    @property
    def counts(self) -> tuple[int, int]:
        """How many pairs have run, and how many there are."""
        return sum(map(int.bit_count, self._met)) // 2, sum(map(int.bit_count, self._fitting)) // 2

    def add(self, choice: Choice, *, ignores_input: bool = False) -> None:
        """One that ignores the input, like --list-rules, would hide others. It gets a round of its own."""
        if ignores_input:
            self._late.append(choice)
            return
        number, fitting = len(self._choices), 0
        for other, known in enumerate(self._choices):
            if known.option.names != choice.option.names:
                fitting |= 1 << other
                self._fitting[other] |= 1 << number
                self._wanted[other] |= 1 << number
        self._numbers[choice.label] = number
        self._choices.append(choice)
        self._fitting.append(fitting)
        self._wanted.append(fitting)
        self._met.append(0)

    def next_row(self, chance: random.Random, *, is_complete: bool) -> tuple[Choice, ...]:
        """Empty if there is none for now. `is_complete` says that no more options will be added."""
        while self.round <= ROUNDS:
            if not any(self._wanted):
                if not (is_complete and (self._choices or self._late)):
                    break
                self.round += 1
                if self.round < ROUNDS:
                    self._wanted = list(self._fitting)
                while self.round == ROUNDS and self._late:
                    self.add(self._late.pop())
            elif (row := self._greedy_row(chance)) not in self._rows:
                self._rows.add(row)
                return tuple(self._choices[number] for number in _members(row))
        return ()

    def _greedy_row(self, chance: random.Random) -> int:
        options = len({choice.option.names for choice in self._choices})
        longest = _LONGEST_ROWS[self.round]
        if self.round:
            longest = min(longest, max(2, options // 2 + 1))
        candidates = chance.sample(range(len(self._choices)), len(self._choices))
        number, row = max(candidates, key=lambda one: self._wanted[one].bit_count()), 0
        while True:
            row |= 1 << number
            candidates = [one for one in candidates if self._fitting[number] >> one & 1]
            gains = [(self._wanted[one] & row).bit_count() for one in candidates]
            if not any(gains) or row.bit_count() == longest:
                break
            number = candidates[gains.index(max(gains))]
        for number in _members(row):
            self._wanted[number] &= ~row
        return row

    def settle(
        self, row: Sequence[Choice], worked: Sequence[Sequence[Choice]], conflicts: Sequence[Sequence[Choice]]
    ) -> None:
        """`worked` are the parts of the row that the tool took. The other pairs are wanted again."""
        for part in map(self._set_of, worked):
            for number in _members(part):
                self._met[number] |= part & self._fitting[number]
        for part in map(self._set_of, conflicts):
            for number in _members(part):
                self._fitting[number] &= ~part | self._met[number]
                self._wanted[number] &= self._fitting[number]
        whole = self._set_of(row)
        for number in _members(whole):
            for other in _members(whole & self._fitting[number] & ~self._met[number]):
                self._failures[number, other] += 1
                if self._failures[number, other] <= _TRIES:
                    self._wanted[number] |= 1 << other

    def _set_of(self, choices: Sequence[Choice]) -> int:
        return sum(1 << self._numbers[choice.label] for choice in choices)


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
