"""`baseline`, `history`, `bisect` and `canary`."""

from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.outputs import Outputs
from harness.errors import NoVerdict, SuiteError
from harness.files import write_whole
from harness.history.bisection import Tested, bisect_releases
from harness.history.canary import newer_release, try_release
from harness.history.drift import RUNS_TO_BE_SURE
from harness.history.tracking import pin_baseline
from harness.output.console import TerminalProgress, say
from harness.output.history import SHOWN, history_page, load_timelines, show_timeline
from harness.output.terminal import show_cases, show_checks, show_result
from harness.pipeline import read_suite
from harness.result import verdict_of
from harness.suite.load import Suite, check_tripwire
from harness.suite.selection import ALL, Options, candidate_platforms
from harness.text import clip, count, some

history_folder = options.folder("--history", "folder", required=True, help="The folder of results.")
selection = options.together(
    options.source, options.platform, options.environment, options.cases, options.jobs, options.runs
)


@click.command()
@options.suite
@history_folder
@options.together(options.subject, options.environment, options.jobs)
@options.number(
    "--runs",
    least=RUNS_TO_BE_SURE,
    most=10_000,
    default=RUNS_TO_BE_SURE,
    help="Runs of each case. Default: 3.",
)
@options.outputs
def baseline(suite_path: Path, folder: Path, **flags: Any) -> int:
    """Run the suite three times and, if it is green, pin the result."""
    outputs = Outputs.take(flags)
    suite = _trusted_suite(suite_path)
    result = pin_baseline(suite, folder, Options(**flags, tripwire=True), TerminalProgress())
    show_result(result)
    return outputs.write(result, suite.cases_folder)


@click.command()
@options.suite
@history_folder
@click.option("--platform", metavar="NAME", help="Default: every platform.")
@click.option("--env", "environment", metavar="NAME|all", default=ALL, help="Default: all.")
@options.cases
@options.number("--last", most=1000, default=SHOWN, help=f"Results shown. Default: {SHOWN}.")
@click.option("--html", "html_file", type=options.FILE, help="Write a page with plots.")
def history(suite_path: Path, folder: Path, last: int, **flags: Any) -> int:
    """Show each case across releases."""
    html_file = Outputs.take(flags).html_file
    suite, asked = read_suite(suite_path), Options(**flags)
    candidate_platforms(suite, asked)  # refuses a wrong name
    timelines, problems = load_timelines(suite, folder, asked, last)
    if timelines and asked.cases and not any(timeline.cases for timeline in timelines):
        raise SuiteError(f"--case {some(asked.cases)} matches no case in {folder}")
    for timeline in timelines:
        show_timeline(timeline)
    show_checks(problems)
    if not timelines:
        raise NoVerdict(
            f"{folder} holds no such result of {suite.name}",
            "Record one with: native-smoke run --history DIR",
        )
    if html_file:
        write_whole(html_file, history_page(timelines, problems).encode())
    return NoVerdict.exit_code if verdict_of(problems) == "error" else 0


@click.command()
@options.suite
@click.option("--good", metavar="TAG", required=True, help="A release that passes.")
@click.option("--bad", metavar="TAG|latest", required=True, help="A later release that fails.")
@selection
@options.outputs
def bisect(suite_path: Path, good: str, bad: str, **flags: Any) -> int:
    """Find the first release that fails."""
    outputs = Outputs.take(flags)
    suite = _trusted_suite(suite_path)
    answer = bisect_releases(suite, Options(**flags), good, bad, TerminalProgress(), _show_trial)
    first_bad = answer.first_bad
    say()
    show_cases([case for case in first_bad.result.cases if case.is_red][:1])
    is_written = outputs.write_all(first_bad.result, suite.cases_folder)
    if answer.left_out:
        tags = count(len(answer.left_out), "tag")
        say(f"left out {tags} (pre-release, or no version): {some(answer.left_out, 12)}")
    say(f"\nlast good release: {answer.last_good}")
    if answer.skipped:
        say(f"{some(answer.skipped, 20)} could not be tested, which leaves a range")
        say(f"the first bad release is one of: {', '.join([*answer.skipped, first_bad.tag])}")
        return NoVerdict.exit_code
    say(f"first bad release: {first_bad.tag}")
    return 0 if is_written else NoVerdict.exit_code


@click.command()
@options.suite
@history_folder
@click.option("--release", metavar="TAG", help="Try this release, where the source cannot list its newest.")
@selection
@options.outputs
def canary(suite_path: Path, folder: Path, **flags: Any) -> int:
    """Try the newest release, and move the pin after its second green."""
    outputs = Outputs.take(flags)
    suite = _trusted_suite(suite_path)
    asked, progress = Options(**flags, tripwire=True), TerminalProgress()
    tag = newer_release(suite, asked, progress)
    if tag is None:
        say(f"nothing was tested: no release is newer than the pin, {suite.table.release.tag}")
        return 0
    result = try_release(suite, tag, folder, asked, progress)
    show_result(result)
    return outputs.write_with_history(result, suite, folder)


def _show_trial(trial: Tested) -> None:
    why = clip(trial.why.partition("\n")[0], 140)
    verdict = {"good": "pass", "bad": "fail", "skipped": "skipped"}[trial.mark]
    say(f"{trial.tag}  {trial.mark}  {why}".rstrip(), verdict=verdict)


def _trusted_suite(path: Path) -> Suite:
    suite = read_suite(path)
    check_tripwire(suite)
    return suite
