"""`add`: a new case from a folder, with what the binary finds there."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.authoring.case_file import check_case_name, refuse_to_overwrite
from harness.authoring.inputs import point_into_copy, read_fixture
from harness.authoring.new_case import describe_runs, load_draft
from harness.authoring.record import open_host
from harness.progress import Progress
from harness.selection import Options
from harness.suite.load import Suite
from harness.suite.tripwire import is_waived, meets_tripwire


def add_case(
    suite: Suite, name: str, repo: Path, args: Sequence[str], options: Options, progress: Progress
) -> list[str]:
    """Returns what to tell the user."""
    check_case_name(name)
    folder = suite.cases_folder / name
    refuse_to_overwrite(folder)
    with open_host(suite, options, progress) as session, progress.task(f"running {name}"):
        files = read_fixture(repo, session.binary.artifact.binary, _own_paths(suite))
        given = {"args": point_into_copy(args, repo, files)} if args else {}
        draft = replace(load_draft(suite, given), fixture=files)
        runs = [session.attempt(draft, ()).seen for _ in range(2)]  # the second shows what varies
        new = describe_runs(suite, given, runs, session.binary.is_graalvm)
    new.write(folder, files)

    lines = [f"Wrote {folder}. It expects: {new.summary}.", f"Check {folder / 'case.toml'}."]
    is_met = meets_tripwire(suite, [*suite.cases, new.case])
    if is_met and is_waived(suite):
        lines.append(f"The cases now satisfy the tripwire: remove tripwire = false from {suite.path}.")
    elif not is_met and not is_waived(suite):
        lines.append("The tripwire is not satisfied yet: add a case with a finding in two places.")
    return lines


def _own_paths(suite: Suite) -> list[Path]:
    """What a folder that holds the suite must not bring into a fixture."""
    paths = [suite.folder, suite.path, *(case.folder for case in suite.cases)]
    return [*paths, suite.report.schema.path] if suite.report and suite.report.schema else paths
