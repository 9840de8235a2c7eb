"""The language of a text snapshot: what holds on every platform, its masks, matching, and a short diff.

Nothing here backtracks. A mask takes its text once, and a gap ends at the first line that can follow it.
"""

import ntpath
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

from harness.judge.mask_values import MASK, MASK_NAME, PATTERNS, TEXT, fits, kind_of
from harness.judge.matching import largest_matching
from harness.judge.outcome import Observation
from harness.text import clip, count, excerpts, without_colour

ANY = "{~any}"
GAP, ANY_ORDER, END = "{~lines}", "{~any-order}", "{~end}"
EXACT, ARCHIVE = "{~exact}", "{~archive}"  # as a snapshot's first line
MAX_SNAPSHOT = 1024**2  # bytes; more is kept as a hash
MAX_TRIES = 200  # a line is tried against this many masked lines that share a word with it

_NAMES = "lines|any-order|end|exact|archive|cr|scratch|binary|release|any"
_RESERVED = rf"\{{(?=~++(?:{MASK_NAME}|{_NAMES}|(?:sha256|about|env|esc) ?[^{{}}\n]*+)\}})"
_PATH_WORD = r"(?:[\w.@+\\/-]|\{(?:repo|~scratch|~release)\})++"
_TERMINAL_CODE = r"\x1b(\[[0-?]*+[ -/]*+[@-z])?"
_WORD = r"[\w\0]+"


class Spelling(NamedTuple):
    """Writes what one run printed as any platform would have it."""

    seen: Observation

    def of_output(self, text: str, *, exact: bool = False) -> str:
        """Text that looks like a mask gets another tilde, and so stays text. `exact` spells codes out."""
        text = re.sub(_RESERVED, "{~", text)
        if exact:
            text = re.sub(_TERMINAL_CODE, lambda code: f"{{~esc {code[1]}}}" if code[1] else "{~esc}", text)
            text = text.replace("\r", "{~cr}")
        return self.of_snapshot(text)

    def of_snapshot(self, text: str) -> str:
        seen = self.seen
        paths = seen.repo, seen.binary, seen.release, seen.scratch
        for path, placeholder in _placeholders(paths, seen.windows):
            text = text.replace(path, placeholder)
        if seen.port:  # only as a port: any other number may be the same by chance
            text = re.sub(rf"(?i)([\w\]]:|port\W{{0,4}}){seen.port}(?!\w)", r"\1{port}", text)
        if len(text) <= 2 * MAX_SNAPSHOT and ("\\" in text or ".exe" in text):
            text = re.sub(_PATH_WORD, self._plain_path, text)
        return text

    def for_comparing(self, text: str) -> str:
        """On Windows any backslash may be a separator, and any program has its .exe."""
        if self.seen.windows:
            return re.sub(r"(\\+)|\.exe\b", lambda found: "/" if found[1] else "", text)
        return text

    def _plain_path(self, found: re.Match[str]) -> str:
        """Only a word that is surely a path: elsewhere a backslash is content."""
        seen, word = self.seen, found[0].rstrip(".\\")
        plain = word.replace("\\\\", "/").replace("\\", "/").removesuffix(".exe")
        names = in_copy(plain), in_copy(plain) + ".exe"
        files = seen.before, seen.after, [ntpath.basename(seen.binary)]
        is_known = any(name in known for name in names for known in files)
        if is_known or (seen.windows and plain.startswith(("{repo}", "{~scratch}", "{~release}"))):
            return plain + found[0][len(word) :]
        return found[0]


@lru_cache(maxsize=64)
def _placeholders(paths: tuple[str, ...], windows: bool) -> list[tuple[str, str]]:
    """Each way to print one of a run's paths, with what stands for it."""
    spellings: dict[str, str] = {}
    if windows and (repo := paths[0].replace("\\", "/")):  # a URI has a third slash before the drive
        for drive in (repo[:2], repo[:2].lower(), f"{repo[0]}%3A", f"{repo[0].lower()}%3A"):
            spellings[f"file:///{drive}{repo[2:]}"] = "file://{repo}"
    for path, placeholder in zip(paths, ("{repo}", "{~binary}", "{~release}", "{~scratch}"), strict=True):
        verbatim = [f"\\\\?\\{path}"] if windows else []  # as Rust's canonicalize gives it
        for form in (*verbatim, path) if path else ():
            for spelling in (form.replace("\\", "\\\\"), form, form.replace("\\", "/")):
                spellings.setdefault(spelling, placeholder)
    return list(spellings.items())


def in_copy(path: str) -> str:
    return path.removeprefix("{repo}/").removeprefix("./")


def named_files(text: str, files: Collection[str]) -> Iterator[str]:
    for word in re.findall(_PATH_WORD, text):
        if (name := in_copy(word.rstrip(".\\"))) in files:
            yield name


def plain_stream(text: str, name: str = "") -> str:
    """On stderr a lone CR redraws a progress line, as often as there was time for. What stays is kept."""
    text = without_colour(text).replace("\r\r\n", "\n").replace("\r\n", "\n")
    if name == "stderr" and "\r" in text:
        return "\n".join(line.rpartition("\r")[2] for line in text.split("\n"))
    return text


def with_codes(snapshot: str) -> str:
    """The codes themselves, for those that an exact snapshot spells out."""
    return re.sub(r"\{~esc ?([^{}\n]*)\}", "\x1b\\1", snapshot).replace("{~cr}", "\r")


@lru_cache(maxsize=4096)
def _pieces(line: str) -> list[str]:
    """Text and masks in turn, beginning and ending with text."""
    return MASK.split(line)


def _has_mask(line: str) -> bool:
    return "{~" in line and len(_pieces(line)) > 1


def line_matches(wanted: str, line: str) -> bool:
    if wanted == line or not _has_mask(wanted):
        return wanted == line
    first, *rest = _pieces(wanted)
    # Columns are padded to fit a value, so beside a mask one space stands for several.
    head, tail = first.rstrip(" "), rest[-1].lstrip(" ")
    if not line.startswith(head) or not line.endswith(tail, len(head)):
        return False
    line = line[len(head) : len(line) - len(tail)]
    if head != first:
        if head and not line.startswith(" "):
            return False
        line = line.lstrip(" ")
    if tail != rest[-1]:
        if not line.endswith(" "):
            return False
        line = line.rstrip(" ")
    position: int | None = 0
    for mask, between in zip(rest[:-2:2], rest[1:-2:2], strict=True):
        position = _past(mask, between, line, position or 0)
        if position is None:
            return False
    return fits(rest[-2], line[position:])


def _past(mask: str, between: str, line: str, start: int) -> int | None:
    """Where the next mask begins. This one takes all it can, or else stops at the text after it."""
    whole = None if mask == TEXT else re.compile(PATTERNS[kind_of(mask)]).match(line, start)
    if whole and (end := _past_text(between, line, whole.end())) is not None and fits(mask, whole[0]):
        return end
    stop = line.find(between, start + 1)
    if stop < 0 or not fits(mask, line[start:stop]):
        return None
    return _past_text(between, line, stop)


def _past_text(text: str, line: str, start: int) -> int | None:
    core = text.strip(" ")
    for part, is_there in (" ", text.startswith(" ")), (core, core), (" ", core and text.endswith(" ")):
        if is_there:
            if not line.startswith(part, start):
                return None
            start += len(part)
            while part == " " and line.startswith(" ", start):
                start += 1
    return start


def pair_lines(wanted: Sequence[str], lines: Sequence[str]) -> dict[int, int]:
    """As many pairs as there can be, in any order: a snapshot line's index to a printed line's."""
    options: dict[str, list[int]] = {line: [] for line in wanted}
    for index, line in enumerate(lines):
        if line in options:
            options[line].append(index)
    words = {}  # of each line with masks, those that touch none
    for line in filter(_has_mask, options):
        words[line] = [word for word in re.findall(_WORD, MASK.sub("\0", line)) if "\0" not in word]
    uses = Counter(chain.from_iterable(words.values()))
    by_rarest_word = defaultdict(list)
    for masked, own in words.items():
        by_rarest_word[min(own, key=uses.__getitem__, default="")].append(masked)
    for index, line in enumerate(lines if words else ()):
        printed = dict.fromkeys([*re.findall(_WORD, line.replace("\0", " ")), ""])
        near = (by_rarest_word.get(word, ()) for word in printed)
        for masked in islice(chain.from_iterable(near), MAX_TRIES):
            if masked != line and line_matches(masked, line):
                options[masked].append(index)
    # Lines without masks choose first, then those with the least choice, so that few must make room.
    order = sorted(range(len(wanted)), key=lambda n: (wanted[n] in words, len(options[wanted[n]])))
    pairs = largest_matching([options[wanted[index]] for index in order])
    return {order[position]: index for position, index in pairs.items()}


class Block(NamedTuple):
    """Lines in any order. An open one allows others among them, so a gap is an open block of no lines."""

    lines: list[str]
    is_open: bool = False
    is_plain: bool = False  # one line, which stands in no {~any-order}

    def written(self) -> list[str]:
        if self.is_plain:
            return self.lines
        gap = [GAP] if self.is_open else []
        return [ANY_ORDER, *self.lines, *gap, END] if self.lines else gap

    def matches(self, lines: Sequence[str]) -> bool:
        if len(lines) != len(self.lines) and not self.is_open:
            return False
        if self.is_plain:
            return line_matches(self.lines[0], lines[0])
        return len(pair_lines(self.lines, lines)) == len(self.lines)


Stretch = tuple[Sequence[Block], Sequence[str]]  # of a snapshot, with the lines that it stands for


def _parse(snapshot: str) -> list[Block]:
    blocks = []
    members: list[str] | None = None
    lines = snapshot.split("\n")
    for number, line in enumerate(lines, 1):
        if members is None and line == ANY_ORDER:
            members = []
        elif members is None:
            blocks.append(Block([], is_open=True) if line == GAP else Block([line], is_plain=True))
        elif line == END or number == len(lines):  # a block with no end reaches the last line end
            blocks.append(Block([member for member in members if member != GAP], GAP in members))
            blocks += [] if line == END else [Block([line], is_plain=True)]
            members = None
        else:
            members.append(line)
    return blocks


def matches(snapshot: str, text: str) -> bool:
    if "{~" not in snapshot:
        return snapshot == text
    blocks, lines = _parse(snapshot), text.split("\n")
    last_open = max((n for n, block in enumerate(blocks) if block.is_open), default=None)
    start = 0
    for number, block in enumerate(blocks):
        end = start + len(block.lines)
        if number == last_open:
            end = len(lines) - sum(len(later.lines) for later in blocks[number + 1 :])
        elif block.is_open and blocks[number + 1].is_plain:
            while end < len(lines) and not blocks[number + 1].matches([lines[end]]):
                end += 1
        if end < start or not block.matches(lines[start:end]):
            return False
        start = end
    return start == len(lines)


def with_masks_of(snapshot: str, text: str) -> str:
    """The text, masked wherever the snapshot's masks still fit it. What then differs is what changed."""
    if "{~" not in snapshot:
        return text
    if matches(snapshot, text):
        return snapshot
    lines = []
    for old, new in _stretches(_parse(snapshot), text.split("\n")):
        lines += _refit(old, new)
    return "\n".join(lines)


def _stretches(old: Sequence[Block], new: Sequence[str], *, is_whole: bool = True) -> Iterator[Stretch]:
    """Both sides cut into pieces that belong together. What agrees at either end is paired off first."""
    head = list(_agreeing(old, new))
    old, new = old[len(head) :], new[sum(len(lines) for _, lines in head) :]
    tail = list(_agreeing(old[::-1], new[::-1]))
    old, new = old[: len(old) - len(tail)], new[: len(new) - sum(len(lines) for _, lines in tail)]
    yield from head
    if is_whole:
        cuts = [(0, 0), *_anchors(old, new), (len(old), len(new))]
        for (old_start, new_start), (old_end, new_end) in pairwise(cuts):
            yield from _stretches(old[old_start:old_end], new[new_start:new_end], is_whole=False)
    else:
        yield old, new
    yield from reversed(tail)


def _anchors(old: Sequence[Block], new: Sequence[str]) -> list[tuple[int, int]]:
    """Where both sides have a line that each has only once: the most such places that keep their order."""
    plain = {n: block.lines[0] for n, block in enumerate(old) if block.is_plain}
    uses, repeats = Counter(plain.values()), Counter(new)
    single = [(n, line) for n, line in plain.items() if uses[line] == 1]
    pairs = sorted(pair_lines([line for _, line in single], new).items())
    ends: list[tuple[int, int]] = []  # for each length, the chain that ends lowest
    before = {}
    for pair in [(single[n][0], index) for n, index in pairs if repeats[new[index]] == 1]:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        if length:
            before[pair] = ends[length - 1]
        ends[length : length + 1] = [pair]
    rising = ends[-1:]
    while rising and rising[-1] in before:
        rising.append(before[rising[-1]])
    return rising[::-1]


def _agreeing(old: Sequence[Block], new: Sequence[str]) -> Iterator[Stretch]:
    start = 0
    for block in old:
        lines = new[start : start + len(block.lines)]
        if block.is_open or not block.matches(lines):
            return
        yield [block], lines
        start += len(lines)


def _refit(old: Sequence[Block], new: Sequence[str]) -> list[str]:
    loose = [number for number, block in enumerate(old) if not block.is_plain]
    if not loose:
        return [line for _, line in _remasked(_lines_of(old), new)]
    # The lines around a block stay lines, or a gap would swallow the one that changed.
    before, after = old[: loose[0]], old[loose[-1] + 1 :]
    members = _lines_of(old[loose[0] : loose[-1] + 1])
    start = min(len(before), len(new))
    end = max(start, len(new) - len(after))
    inside = sorted(_remasked(members, new[start:end]))
    if is_open := any(block.is_open for block in old):
        known = set(members)
        inside = [(place, line) for place, line in inside if place < len(members) and line in known]
    middle = Block([line for _, line in inside], is_open).written()
    return [*_refit(before, new[:start]), *middle, *_refit(after, new[end:])]


def _lines_of(blocks: Sequence[Block]) -> list[str]:
    return [line for block in blocks for line in block.lines]


def _remasked(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, str]]:
    """Each new line with the masks of the old one that it stands for, and that one's place."""
    pairs = pair_lines(old, new) if len(old) + len(new) > 2 else {}
    places = {index: place for place, index in pairs.items()}
    spare = (place for place in range(len(old)) if place not in pairs)
    lines = []
    for index, line in enumerate(new):
        place = places[index] if index in places else next(spare, len(old))
        lines.append((place, _carry_masks(old[place], line) if place < len(old) else line))
    return lines


def _carry_masks(old: str, new: str) -> str:
    """`3 files in {~duration}` and `4 files in 2ms` give `4 files in {~duration}`."""
    if line_matches(old, new):
        return old
    pieces = _pieces(old)
    carried, start = "", 0
    for before, mask, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        found = _find_value(before, mask, after, new, start)
        if found is None:
            break
        carried += new[start : found.start(1)] + mask
        start = found.end(1)
    return carried + new[start:]


def _find_value(before: str, mask: str, after: str, line: str, start: int) -> re.Match[str] | None:
    """A value that fits the mask, known by the word before it or else by the one after it."""
    left = re.escape(_first_word(before[-40:][::-1])[::-1]) or r"(?<![\w.])"
    right = re.escape(_first_word(after)) or "$"
    patterns = [f"{left}(.{{1,500}}?){right}"]
    if mask != TEXT:
        value = f"({PATTERNS[kind_of(mask)]})"
        patterns = [left + value + right, rf"{left}{value}(?!\w)", rf"(?<![\w.]){value}{right}"]
    for pattern in patterns:
        found = re.compile(pattern).search(line, start, start + 2000)
        if found and fits(mask, found[1]):
            return found
    return None


def _first_word(text: str) -> str:
    """With the signs and spaces that lead up to it."""
    return str(re.findall(r"^\W{0,10}[^\W\d]{0,30}", text)[0])


def diff(old: str, new: str, most: int = 8) -> list[str]:
    """The lines that differ, numbered as in the old text, and no more than `most` of them."""
    shown: list[str] = []
    number, changed = 1, 0
    literal = _parse(old.replace("{~", "{\0"))  # a mask is text here
    for before, after in _stretches(literal, new.replace("{~", "{\0").split("\n")):
        removed, added = _lines_of(before), list(after)
        if removed != added:
            changed += len(removed) + len(added)
            for place in range(min(len(removed), len(added), most)):
                removed[place], added[place] = excerpts(removed[place], added[place])
            shown += [f"{n:>4} - {_visible(line)}" for n, line in enumerate(removed[: most // 2], number)]
            shown += [f"     + {_visible(line)}" for line in added[: most // 2]]
        number += len(before)
    shown = shown[:most]
    if changed > len(shown):
        shown.append(f"     and {count(changed - len(shown), 'more line')}")
    return shown


def _visible(line: str) -> str:
    """Quotes show what the eye would miss."""
    line = clip(line.replace("{\0", "{~"), 120)
    return repr(line) if not line or line != line.rstrip() or not line.isprintable() else line
