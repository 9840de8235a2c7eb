"""A release on the terminal: one table of its platforms, and then what is wrong with them."""

from textwrap import indent

from harness.output.console import say, table
from harness.output.summary import QUIET, explain_check, file_facts, headline, release_title
from harness.output.terminal import show_checks
from harness.release.binary.facts import floor_of, image_counts
from harness.result import ArtifactResult, Check, Result, verdict_of
from harness.text import count, format_size, printable, some

_HEADINGS = ["platform", "floor", "libraries", "size", "changed"]
_LABEL_WIDTH = 6


def show_inspection(result: Result) -> None:
    say(f"{release_title(result)} from {result.source}")
    # A library has a wheel for each Python, and those that pass would bury the table.
    shown = [file for file in result.artifacts if not _is_quiet_spare(file)]
    if shown:
        heading, *lines = table([_HEADINGS, *map(_row, shown)], "").split("\n")
        say()
        say(" " * _LABEL_WIDTH + heading)
        for file, line in zip(shown, lines, strict=True):
            say(line, verdict=verdict_of(file.checks))
    if spares := [file.platform for file in result.artifacts if _is_quiet_spare(file)]:
        say(f"{count(len(spares), 'more file')} for these platforms: {some(spares, 3)}", verdict="pass")
    if len(shown) == 1 and shown[0].sha256:
        say("\n" + table(file_facts(shown[0]), " " * _LABEL_WIDTH))
    elif images := [[file.platform, image_counts(file.facts)] for file in shown if file.facts.get("image")]:
        say("\n" + table([["platform", "in its GraalVM image"], *images], " " * _LABEL_WIDTH))
    _show_problems(result)
    if passed := dict.fromkeys(check.check for check in result.file_checks if check.verdict == "pass"):
        say(f"\n{' ' * _LABEL_WIDTH}Checked: {', '.join(passed)}")
    show_checks(result.checks)
    say()
    say(headline(result), verdict=result.verdict)


def _is_quiet_spare(file: ArtifactResult) -> bool:
    is_library_alone = file.platform.count("-") == 1
    return bool(file.facts.get("is_spare")) and not is_library_alone and verdict_of(file.checks) == "pass"


def _row(file: ArtifactResult) -> list[str]:
    if not file.facts:
        return [file.platform, "", "", "", ""]
    floor = floor_of(file.facts)
    if claimed := file.facts.get("claimed_floor"):
        floor += f" (tag {claimed})"
    libraries = some([name.rpartition("/")[2] for name in file.facts["libraries"]], 2)
    cells = [
        file.platform,
        floor,
        libraries or "-",
        format_size(file.facts.get("native_size") or file.size or 0),
        some(file.facts["changes"], 4),
    ]
    return [printable(cell).replace("\n", " ") for cell in cells]


def _show_problems(result: Result) -> None:
    """One cause often hits several platforms alike, and is then told once."""
    problems: dict[Check, list[ArtifactResult]] = {}
    for file in result.artifacts:
        for check in file.checks:
            if check.verdict not in QUIET:
                problems.setdefault(check, []).append(file)
    hints_shown = set()
    for check, files in sorted(problems.items(), key=lambda problem: not problem[0].blocks):
        heading = f"{files[0].platform}  {files[0].asset}"
        if len(files) > 1:
            heading = some([file.platform for file in files], 8)
        explanation = explain_check(check)
        if check.hint in hints_shown:
            explanation = explanation.removesuffix(check.hint).rstrip()
        hints_shown.add(check.hint)
        say()
        say(f"{heading}\n{indent(explanation, '  ')}", verdict=check.verdict)
