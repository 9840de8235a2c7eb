"""Which runs `explore` makes, and in which order. Kinds of run take turns, so that any time limit gets each.

A run that builds on an earlier one waits for it to end, so the order follows from the seed alone.
"""

import heapq
import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import chain, zip_longest
from typing import Literal, NamedTuple

from harness.judge.help_text import MADE_UP_PATH
from harness.judge.outcome import StepRun
from harness.probes.explore.commands import Call, Choice, choices_of, reason_against, with_choices
from harness.probes.explore.corpus import CorpusFile, changed
from harness.probes.explore.pairs import ROUNDS, Pairs
from harness.run.session import Session
from harness.suite.case import Case
from harness.suite.variants import VARIANTS

Kind = Literal["option", "subcommand", "variant", "together", "corpus", "changed"]
Ways = Sequence[Sequence[Call]]  # to call each subcommand that no case uses
_FILES_A_RUN = 8
_BYTES_A_RUN = 100_000
_CORPUS_ROUNDS = 10  # under options, and again with changes
_LEAST_LAG, _MOST_LAG = 8, 64  # runs that may start before an earlier one is waited for


class Limits(NamedTuple):
    """How much to try."""

    seconds: int | None = None
    budget: int | None = None
    only: Sequence[str] = ()  # globs of options
    variants: bool = False
    corpus: Sequence[str] = ()
    seed: int = 0


class Job(NamedTuple):
    kind: Kind
    call: Call
    choices: tuple[Choice, ...] = ()
    variant: str = ""
    inputs: tuple[CorpusFile, ...] = ()  # in place of a file of the sample
    case: Case | None = None  # in place of the call's

    @property
    def args(self) -> tuple[str, ...]:
        return with_choices((self.case or self.call.case).steps[-1].args, self.choices)

    @property
    def name(self) -> str:
        words = [self.call.title, *(choice.label for choice in self.choices), self.variant]
        if self.inputs:
            more = f" and {len(self.inputs) - 1} more" if self.inputs[1:] else ""
            words.append(f"on {self.inputs[0].name}{more}")
        return " ".join(filter(None, words)) or "no arguments"


class Lesson(NamedTuple):
    """What a job showed that later ones build on."""

    worked: Sequence[tuple[Choice, ...]] = ()  # the sets of options with which the tool did its work
    conflicts: Sequence[tuple[Choice, ...]] = ()
    run: StepRun | None = None  # of a subcommand
    ignores_sample: bool = False


class Plan:
    """`calls` are those of the cases, best first."""

    def __init__(
        self, session: Session, calls: list[Call], subcommands: Ways, corpus: list[CorpusFile], limits: Limits
    ) -> None:
        self._session, self._limits, self._corpus = session, limits, corpus
        self.calls, self.subcommands = calls, subcommands
        self.passed_over: defaultdict[str, dict[str, None]] = defaultdict(dict)  # labels, by the reason
        self._readers = [call for call in calls[:1] if len(call.case.steps) == 1]  # that get the corpus
        self._taken: dict[tuple[str, ...], Call] = {}  # for each subcommand, the call that it took
        self.pairs: defaultdict[Call, Pairs] = defaultdict(Pairs)
        self._working: defaultdict[Call, list[tuple[Choice, ...]]] = defaultdict(list)  # options that it took
        self._hung: set[tuple[str, ...]] = set()
        self._tried: Counter[str] = Counter()
        self.further_options: list[Job] = []  # those of the subcommands
        self._further: list[tuple[tuple[int, ...], Job]] = []  # a heap of those that are still to be tried
        self._waiting: deque[tuple[int, Job, Future[Lesson]]] = deque()
        self._started = 0
        self.options = self._options_alone()
        self._unsettled = len(self.options) + sum(map(len, subcommands))

    def started(self, job: Job, lesson: "Future[Lesson]") -> None:
        """To be called for each job, before the next is asked for."""
        self._started += 1
        if job.kind in ("option", "subcommand", "together"):
            self._waiting.append((self._started, job, lesson))

    def jobs(self, options_first: int = 0) -> Iterator[Job]:
        """A stream gives None while it has nothing to do until an earlier job has ended."""
        yield from self.options[:options_first]
        turns: dict[Iterator[Job | None], int] = {
            iter(self.options[options_first:]): 8,
            self._subcommands(): 6,
            self._together(): 3,
            iter(self.variants()): 1,
            self._corpus_as_it_is(): 2,
            self._further_options(): 2,
            self._corpus_again("corpus"): 2,
            self._corpus_again("changed"): 1,
        }
        while turns:
            before = self._started
            for stream, share in list(turns.items()):
                for _ in range(share):
                    self.learn(min(max(self._started // 2, _LEAST_LAG), _MOST_LAG))
                    job = next(stream, "end")
                    if job == "end":
                        del turns[stream]
                    if not isinstance(job, Job):
                        break
                    yield job
            if self._started == before:
                self.learn()

    @property
    def calls_with_options(self) -> list[Call]:
        """One case stands for all that use the same command."""
        own: dict[tuple[str, ...], Call] = {}
        for call in filter(lambda call: call.commands, self.calls):
            own.setdefault(call.words, call)
        return [*own.values(), *self._taken.values()]

    def learn(self, lag: int = 0) -> None:
        """Waits for each job after which so many have started, and takes its lesson."""
        while self._waiting and self._waiting[0][0] <= self._started - lag:
            _, job, future = self._waiting.popleft()
            call, lesson = job.call, future.result()
            if job.kind == "subcommand":
                self._learn_subcommand(call, lesson)
            elif job.kind == "together":
                self.pairs[call].settle(job.choices, lesson.worked, lesson.conflicts)
            elif lesson.worked and not job.choices[0].is_guessed and job.choices[0].label != "--version":
                self.pairs[call].add(lesson.worked[0][0], ignores_input=lesson.ignores_sample)
            if job.kind != "subcommand" and not lesson.ignores_sample and self.pairs[call].round < ROUNDS:
                self._working[call] += lesson.worked
            self._unsettled -= job.kind != "together"

    def _learn_subcommand(self, call: Call, lesson: Lesson) -> None:
        """If it takes none of the calls, an option may be what it lacks."""
        words, call.base = call.words, lesson.run
        ways = next(calls for calls in self.subcommands if call in calls)
        if lesson.run and lesson.run.outcome == "hung":
            self._hung.add(words)
        if words in self._taken or not (lesson.worked or call is ways[-1]):
            return
        call = self._taken[words] = call if lesson.worked else ways[0]
        has_ended = not call.base or call.base.outcome not in ("hung", "crashed")
        if lesson.worked and not lesson.ignores_sample:
            self._readers.append(call)
        for nth, choice in self._choices(call) if has_ended else ():
            rank = (self._tried[choice.label], choice.is_guessed, nth, self._tried.total())
            self._tried[choice.label] += 1
            self._unsettled += 1
            self.further_options.append(Job("option", call, (choice,)))
            heapq.heappush(self._further, (rank, self.further_options[-1]))

    def _choices(self, call: Call) -> Iterator[tuple[int, Choice]]:
        """A subcommand that no case uses is given only its own options."""
        added = () if call.is_made_up else self._session.suite.table.explore.add
        commands = call.commands[-1:] if call.is_made_up else call.commands
        for nth, choice in choices_of(commands, added) if commands else ():
            if self._limits.only and not choice.matches(self._limits.only):
                continue
            if reason := reason_against(choice, self._session):
                self.passed_over[reason][choice.label] = None
            else:
                yield nth, choice

    def _options_alone(self) -> list[Job]:
        """Breadth first: every option on one case, before any on a second."""
        ranked = []
        uses: Counter[tuple[str, ...]] = Counter()
        for call in filter(lambda call: call.commands, self.calls):
            uses[call.words] += 1
            for nth, choice in self._choices(call):
                job = Job("option", call, (choice,))
                self._tried[choice.label] += 1
                is_added = len(job.args) == len(call.args) + len(choice.words)
                # The case may have that option already, or a better value than a guess.
                if is_added if choice.is_guessed else sorted(job.args) != sorted(call.args):
                    ranked.append(((uses[call.words], choice.is_guessed, nth), job))
        return [job for _, job in sorted(ranked, key=lambda pair: pair[0])]

    def variants(self) -> list[Job]:
        """Of each case, and with --variants of each output format too."""
        jobs = []
        for call in {call.case.name: call for call in self.calls if not self._limits.only}.values():
            has_input = call.case.files() or call.case.steps[0].table.stdin or call.case.steps[1:]
            names = [name for name in call.case.variants if has_input or VARIANTS[name].input == "same"]
            jobs += [Job("variant", call, variant=name) for name in names]
        for call in self.calls if self._limits.variants else ():
            names = [name for name in call.case.variants if VARIANTS[name].input != "same"]
            for _, choice in self._choices(call):
                if choice.sets_format:
                    jobs += [Job("variant", call, (choice,), name) for name in names]
        return jobs

    def _subcommands(self) -> Iterator[Job]:
        """Each once, before any a second time. One that waits, as for the network, would do so each time."""
        for call in filter(None, chain.from_iterable(zip_longest(*self.subcommands))):
            words = call.words
            if words in self._hung or (words in self._taken and call.args[-1:] == (MADE_UP_PATH,)):
                self._unsettled -= 1
            else:
                yield Job("subcommand", call)

    def _further_options(self) -> Iterator[Job | None]:
        while self._unsettled:
            yield heapq.heappop(self._further)[1] if self._further else None

    def _together(self) -> Iterator[Job | None]:
        """The cases' own commands come first."""
        chance = random.Random(f"together {self._limits.seed}")
        while True:
            calls = sorted(self.calls_with_options, key=lambda call: self.pairs[call].round + call.is_made_up)
            for call in calls:
                if row := self.pairs[call].next_row(chance, is_complete=not self._unsettled):
                    yield Job("together", call, row)
                    break
            else:
                if not (self._unsettled or self._waiting):
                    return
                yield None

    def _corpus_as_it_is(self) -> Iterator[Job]:
        left = deque(self._corpus)
        for call in self._readers[:1]:
            while left:
                yield Job("corpus", call, inputs=_take_batch(left, call))

    def _corpus_again(self, kind: Kind) -> Iterator[Job | None]:
        """Under options that worked, and through the subcommands that read the sample."""
        chance = random.Random(f"{kind} {self._limits.seed}")
        made: set[str] = set()
        rare = [file for file in self._corpus if file.is_rare]
        rounds = max(_CORPUS_ROUNDS, self._limits.seconds or 0)  # whoever names a time wants it used
        for _ in range(rounds if self._corpus and self._readers else 0):
            left = deque(chance.sample(self._corpus, len(self._corpus)))
            while left:
                call = chance.choice(self._readers) if chance.random() < 1 / 3 else self._readers[0]
                working = self._working[call]
                largest = sorted(working, key=len)[len(working) // 2 :]
                choices = chance.choice(chance.choice([working, largest])) if working else ()
                if kind == "corpus" and not choices and not call.is_made_up:
                    if not (self._unsettled or len(self._readers) > 1):
                        return
                    yield None
                    continue
                source = deque(chance.sample(rare, len(rare))) if rare and chance.random() < 1 / 2 else left
                files = _take_batch(source, call)
                if kind == "changed":
                    files = tuple(changed(file, chance) for file in files)
                    choices = choices if chance.random() < 1 / 2 else ()
                job = Job(kind, call, choices, inputs=files)
                if job.name not in made and (kind == "changed" or choices or call.is_made_up):
                    made.add(job.name)
                    yield job


def _take_batch(left: deque[CorpusFile], call: Call) -> tuple[CorpusFile, ...]:
    """Files that take the place of the same one."""
    batch = [left.popleft()]
    while left and call.takes_several and len(batch) < _FILES_A_RUN and left[0].replaces == batch[0].replaces:
        if sum(len(file.data) for file in (*batch, left[0])) > _BYTES_A_RUN:
            break
        batch.append(left.popleft())
    return tuple(batch)
