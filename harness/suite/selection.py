"""What a call asks for: its options, and the platforms, environments and cases that they select."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from harness.errors import NoVerdict, SuiteError
from harness.platforms import is_native, this_machine
from harness.suite.case import Case
from harness.suite.load import Suite
from harness.suite.model import HOST, Environment, Platform
from harness.text import nearest
from harness.versions import in_releases

ALL = "all"


class Options(Struct, frozen=True, kw_only=True):
    release: str | None = None
    source: str | None = None  # --from
    platform: str | None = None
    environment: str = HOST
    cases: tuple[str, ...] = ()  # globs
    runs: int = 1
    jobs: int | None = None
    keep_temp: bool = False
    against: str | None = None
    target: tuple[str, ...] = ()  # where there is no suite: the words that name it, to repeat a case with
    args: tuple[str, ...] = ()  # and its ARGS
    tripwire: bool = False  # refuse a release to which too few cases apply, as a green will vouch for it

    @property
    def from_one_file(self) -> bool:
        return self.source is not None and Path(self.source).is_file()


def candidate_platforms(suite: Suite, options: Options) -> list[Platform]:
    """Those that could be meant, best first. Which of them the release has is known only later."""
    if options.environment not in (ALL, *suite.environments):
        hint = nearest(options.environment, [ALL, *suite.environments])
        raise SuiteError(f"{suite.path} has no environment {options.environment!r}", hint)
    environment = suite.environments.get(options.environment, suite.environments[HOST])
    if options.platform:
        platform = suite.platforms.get(options.platform)
        if platform is None:
            hint = nearest(options.platform, suite.platforms)
            raise SuiteError(f"{suite.path} has no platform {options.platform!r}", hint)
        if not environment.applies_to(platform):
            raise SuiteError(f"the environment {environment.name!r} does not apply to {platform.name}")
        return [platform]
    usable = [p for p in suite.platforms.values() if environment.applies_to(p) and not p.inspect_only]
    if environment.name != HOST:  # a container or an emulator brings its own system
        return sorted(usable, key=lambda platform: platform.target.arch != this_machine().arch)
    if list(suite.platforms) == ["jvm"]:
        return usable
    # Never the jar in place of a native binary: its green would say nothing of that.
    return [platform for platform in usable if is_native(platform.target)]


def choose_platform(suite: Suite, candidates: Sequence[Platform], tag: str | None) -> Platform:
    for platform in candidates:
        if in_releases(platform.releases, tag):
            return platform
    if candidates:
        first = candidates[0]
        raise NoVerdict(f"the release {tag} has no {first.name} file: its releases are {first.releases}")
    raise NoVerdict(
        f"none of the suite's platforms ({', '.join(suite.platforms)}) fits this {this_machine()} machine",
        "Name one with --platform, or check their files with: native-smoke inspect",
    )


def choose_environments(suite: Suite, options: Options, platform: Platform) -> list[Environment]:
    if options.environment == ALL:
        return suite.environments_of(platform)
    return [suite.environments[options.environment]]


def choose_cases(suite: Suite, globs: Sequence[str]) -> list[Case]:
    if not globs:
        return list(suite.cases)
    chosen: set[str] = set()
    names = [case.name for case in suite.cases]
    for glob in globs:
        # A name may hold [ or *.
        matches = [glob] if glob in names else [name for name in names if fnmatchcase(name, glob)]
        if not matches:
            raise SuiteError(f"--case {glob!r} matches no case of {suite.path}", nearest(glob, names))
        chosen.update(matches)
    return [case for case in suite.cases if case.name in chosen]
