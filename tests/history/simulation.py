"""The real judge on simulated timings. `python -m tests.history.simulation` prints the rates at full size."""

import random
from typing import NamedTuple

from msgspec import structs

from harness.history.drift import judge_drift
from harness.history.store import Past, Record, Series
from harness.result import Run
from testkit.suites import HERE
from tests.history import made_up

SERIES = Series("demo", HERE, "host")


class Noise(NamedTuple):
    sigmas: tuple[float, float] = (0.03, 0.15)  # each case's log-normal spread lies between them
    outliers: float = 0.02  # of runs take 1.5 to 5 times as long
    stalls: float = 0.002  # of runs lose up to a second
    slowdowns: float = 0.10  # of results, baselines too, are 1.1 to 1.6 times slower as a whole


class Machine:
    def __init__(self, seed, typical_seconds, noise):
        self.random, self.noise = random.Random(seed), noise
        self.typical = {f"case-{place}": seconds for place, seconds in enumerate(typical_seconds)}
        self.sigma = {name: self.random.uniform(*noise.sigmas) for name in self.typical}
        self.past = Past(self._run_suite(runs=3, slower=1))

    def next_result(self, slower=1):
        """One run of each case, judged with time in fail_on."""
        now = self._run_suite(runs=1, slower=slower)
        now, _ = judge_drift(now, self.past, ["time"], self._run_again)
        result = now.merged()
        self.past = self.past.then(now._replace(result=result))
        return result.verdict

    def _run_suite(self, runs, slower):
        self.pace = slower * self.random.lognormvariate(0, 0.03)
        if self.random.random() < self.noise.slowdowns:
            self.pace *= self.random.uniform(1.1, 1.6)
        cases = [made_up.case(name, [self._time(name) for _ in range(runs)], None) for name in self.typical]
        return Record.of(made_up.result(*cases), SERIES)

    def _run_again(self, cases, runs):
        """They follow at once, so they share the result's slowdown."""
        again = []
        for case in cases:
            more = [Run(0, self._time(case.case)) for _ in range(runs)]
            again.append(structs.replace(case, runs=(*case.runs, *more)))
        return again

    def _time(self, name):
        seconds = self.typical[name] * self.pace * self.random.lognormvariate(0, self.sigma[name])
        if self.random.random() < self.noise.outliers:
            seconds *= self.random.uniform(1.5, 5)
        return seconds + (self.random.random() if self.random.random() < self.noise.stalls else 0)


def unchanged_verdicts(histories, results, noise):
    """200 cases of 5 ms to 2 s, from a fresh baseline on."""
    typical = [0.005 * 400 ** (place / 199) for place in range(200)]
    machines = (Machine(seed, typical, noise) for seed in range(histories))
    return [machine.next_result() for machine in machines for _ in range(results)]


def share_caught(histories, greens_before, noise):
    """How often a 200 ms case that doubles is red within three results."""
    caught = 0
    for seed in range(histories):
        machine = Machine(seed, [0.2], noise)
        for _ in range(greens_before):
            machine.next_result()
        caught += "fail" in [machine.next_result(slower=2) for _ in range(3)]
    return caught / histories


if __name__ == "__main__":
    for noise in (Noise(), Noise(slowdowns=0)):
        print(noise)
        print("  2x caught:", *(f"{share_caught(1000, n, noise):.1%} after {n} greens;" for n in (0, 10)))
        verdicts = unchanged_verdicts(100, 10, noise)
        print(f"  unchanged: {verdicts.count('fail')} red, {verdicts.count('warn')} warn of {len(verdicts)}")
