"""How a run ended, in one word. Recording, variants, explore and parity all go by it."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal

from harness.judge.crash import check_ending, check_error_text
from harness.judge.observation import Observation
from harness.result import Check
from harness.text import decoded, without_colour

# worked    it gave a result, or exited as expected. A linter that lists findings and exits 1 worked.
# refused   it did not accept the call: a usage error, or a usage text that nobody asked for
# rejected  it took the call, and gave up with an ordinary error, as on malformed input
# hung      it was stopped for its time or the size of its output, and had printed no crash
# crashed   it did not start, died, or printed a crash
Outcome = Literal["worked", "refused", "rejected", "hung", "crashed"]

_ASKS_FOR_HELP = ("--help", "-help", "-h", "-?", "/?", "help")
_SEARCHED = 20_000  # bytes of each stream
_FIRST_LINES = 12  # in which a usage text shows itself
_BAD_CALL = (
    r"(?i)\b(?:unknown|unrecogni[sz]ed|unexpected|invalid|illegal|unmatched|no such|bad"
    r"|missing(?: required)?) (?:option|flag|switch|arg|(?:sub)?command|choice|value for)"
    r"|\binvalid value \S+ for\b|flag provided but not defined|(?:requires|needs) an argument"
    r"|is not (?:a valid option|expected in this context)"
)
_USAGE = r"(?i)\W*(?:usage(?: of \S+)?(?::|$)|synopsis$)"
_SEE_HELP = r"(?i)\b(?:try|see|run|use)\b.{0,80}--help\b"
_LISTED_OPTION = r"\s{1,8}(?:-\w, )?--?[a-zA-Z][\w-]*(?:[ =]\S+)?\s{2,}\w"
_CITED_NAME = r"(?<![\w.-])([\w.-]++)>?[:(][0-9]"


def outcome_of(seen: Observation) -> Outcome:
    """For a run that is no step of a case, such as a call for the help. It should exit 0."""
    printed = check_error_text(seen, [("stderr", decoded(seen.stderr)), ("stdout", decoded(seen.stdout))])
    return read_outcome(seen, printed)


def read_outcome(
    seen: Observation, printed_crash: Check, exit_code: int = 0, has_report: bool | None = None
) -> Outcome:
    """`exit_code` is the expected one. `has_report` is None where no report is expected."""
    if printed_crash.blocks:
        return "crashed"
    if seen.timed_out is not None or seen.flooded:
        return "hung"
    if check_ending(seen):
        return "crashed"
    if has_report:
        return "worked"
    if _is_refusal(seen):
        return "refused"
    if seen.exit_code == 0:
        return "worked"
    if has_report is False:
        return "rejected"
    is_help = _asks_for_help(seen) and any(_signs_of_usage(seen))
    return "worked" if seen.exit_code == exit_code or seen.stdout.strip() or is_help else "rejected"


def _asks_for_help(seen: Observation) -> bool:
    return any(word in _ASKS_FOR_HELP or word.startswith("--help") for word in seen.command[1:])


def _is_refusal(seen: Observation) -> bool:
    if _asks_for_help(seen):  # some exit 2 after their help, whose text may speak of invalid options
        signs = _complaints(seen, most_lines=3)
    else:
        signs = [*_complaints(seen), *_signs_of_usage(seen)]
    return any(not _is_quoted(sign, seen) for sign in signs) and not _reports_on_input(seen)


def _complaints(seen: Observation, most_lines: int | None = None) -> list[str]:
    """A tool that exits 0 only warned of the option, and went on."""
    complaints = []
    for lines in _streams(seen) if seen.exit_code else ():
        complaints += [line for line in lines[:most_lines] if re.search(_BAD_CALL, line)]
    return complaints


def _signs_of_usage(seen: Observation) -> Iterator[str]:
    for lines in _streams(seen):
        yield from (line for line in lines[:_FIRST_LINES] if re.match(_USAGE, line))
        if seen.before == seen.after:  # these two are weak signs, which may follow work that was done
            yield from (line for line in lines[:_FIRST_LINES] if re.search(_SEE_HELP, line))
            options = [line for line in lines if re.match(_LISTED_OPTION, line)]
            yield from options[2:3]


def _is_quoted(line: str, seen: Observation) -> bool:
    """A formatter may print a script's own help."""
    start = " ".join(line.split()[:2]).encode()
    return any(start in entry.data for entry in seen.before.values())


def _reports_on_input(seen: Observation) -> bool:
    """It cites a line of a file, or heads a line with its name. A finding may say "unknown option" too."""
    names = {"stdin"}
    names.update(posixpath.basename(path) for path, entry in seen.before.items() if entry.kind == "file")
    names.discard(posixpath.basename(seen.command[0]))  # a tool heads its complaints with its own name
    for lines in _streams(seen):
        for line in lines:
            head = posixpath.basename(line.split()[0].replace("\\", "/")).rstrip(":")
            if (head in names and not line[0].isspace()) or names.intersection(re.findall(_CITED_NAME, line)):
                return True
    return False


def _streams(seen: Observation) -> Iterator[list[str]]:
    """The first lines of each, without the blank ones."""
    for stream in (seen.stdout, seen.stderr):
        lines = without_colour(decoded(stream[:_SEARCHED])).splitlines()
        yield [line.rstrip() for line in lines if line.strip()]
