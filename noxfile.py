"""`nox -l` lists the sessions. Plain `nox` runs lint, tests and smoke."""

import os
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests", "smoke"]
nox.options.reuse_venv = "yes"

PLATFORMS = ["linux-x64", "linux-arm64", "macos-arm64", "macos-x64", "windows-x64"]
SUITES = sorted(Path(__file__).parent.glob("fixtures/*/smoke.toml"))


def install(session: nox.Session, *groups: str) -> None:
    project = nox.project.load_toml("pyproject.toml")
    session.install("-e", ".", *nox.project.dependency_groups(project, *groups))
    # An editable install brings no bytecode, and under PYTHONDONTWRITEBYTECODE it would never get any.
    session.run("python", "-m", "compileall", "-q", "harness", log=False)


def ask(session: nox.Session, code: str) -> str:
    return str(session.run("python", "-c", code, silent=True, log=False)).strip()


def on_bundled_suites(session: nox.Session, platform: str, commands: list[str]) -> None:
    """One suite's failure does not keep the others from running."""
    failed = []
    for suite in SUITES:
        name, front = suite.parent.name, []
        if platform not in nox.project.load_toml(suite)["platforms"]:
            session.log(f"{name} has no {platform} release")
            continue
        if name == "docswatcher":
            session.warn("This is a STAND-IN for DocsWatcher: specimen, built here and served on loopback.")
            session.warn("For the real release from GitHub, run: nox -s smoke -- fixtures/docswatcher")
            front = ["python", "-m", "specimen.stand_in", "--platform", platform]
        for command in commands:
            try:
                session.run(*front, "native-smoke", command, f"fixtures/{name}", "--platform", platform)
            except nox.command.CommandFailed:
                failed.append(f"{command} {name}")
    if failed:
        session.error(f"not green: {', '.join(failed)}")


@nox.session
def smoke(session: nox.Session) -> None:
    """Run the bundled suites for this machine, or pass ARGS to `native-smoke run`."""
    if session.posargs:
        install(session)
        session.run("native-smoke", "run", *session.posargs)
        return
    install(session, "specimen")
    here = ask(session, "from harness.platforms import this_machine; print(this_machine())")
    if here not in PLATFORMS:
        session.error(f"no bundled suite has a release for {here}")
    on_bundled_suites(session, here, ["run"])


@nox.session
@nox.parametrize("name", PLATFORMS, ids=PLATFORMS)
def platform(session: nox.Session, name: str) -> None:
    """Download one platform's binaries, inspect them, and run them if this machine can."""
    install(session, "specimen")
    obstacle = ask(
        session,
        "from harness.platforms import parse_platform; from harness.run import why_not_runnable;"
        "from harness.suite.model import HOST, Environment;"
        f"print(why_not_runnable(parse_platform({name!r}), Environment(name=HOST)) or '')",
    )
    if obstacle:
        session.warn(f"Inspected only: {obstacle}")
    on_bundled_suites(session, name, ["inspect"] if obstacle else ["inspect", "run"])


@nox.session
def audit(session: nox.Session) -> None:
    """Audit Closure Compiler's native files against its jar, or pass ARGS to `native-smoke audit`."""
    install(session)
    session.run("native-smoke", "audit", *(session.posargs or ["fixtures/closure-compiler"]))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the project's tests. Those that need Docker, qemu or Chromium skip without them."""
    install(session, "test")
    # Many tests wait for a clock or a download, so there are more workers than cores.
    workers = ["-n", str((os.cpu_count() or 1) + 2), "--dist", "worksteal", "--durations", "20"]
    session.run("pytest", "-m", "not wine and not slow", *(session.posargs or workers))


@nox.session
def slow(session: nox.Session) -> None:
    """Run the longest tests on real releases, for which CI has no time."""
    install(session, "test")
    session.run("pytest", "-m", "slow", *session.posargs)


@nox.session
@nox.parametrize("major", [8, 9], ids=["8", "9"])
def plugin(session: nox.Session, major: int) -> None:
    """Run the bundled suites through the pytest plugin. pytest 8 gets subtests from pytest-subtests."""
    install(session, "specimen")
    session.install(f"pytest=={major}.*", "hypothesis", "pytest-xdist")
    if major == 8:  # the tests session runs these on pytest 9
        session.run("pytest", "-q", "tests/test_pytest_plugin.py")
    suites = map(str, SUITES)
    session.run("python", "-m", "specimen.stand_in", "pytest", "-q", "-n", "auto", *suites)


@nox.session
def windows(session: nox.Session) -> None:
    """Run the Windows code with Windows CPython under Wine."""
    install(session, "test")
    session.run("pytest", "-m", "wine", "tests/windows", *session.posargs)


@nox.session
def published(session: nox.Session) -> None:
    """Score the harness on published releases with known defects. ARGS name some of them."""
    install(session)
    session.install("pip")
    session.run("python", "-m", "scoreboards.escapes.published_board", *session.posargs)


@nox.session
def escapes(session: nox.Session) -> None:
    """Score the harness on 33 kinds of defect that reached users, beside two baselines."""
    install(session, "test")
    session.run("python", "-m", "scoreboards.escapes", *session.posargs)


@nox.session
def tools(session: nox.Session) -> None:
    """Prove on real tools that a suite from `init` stays green, and can fail. ARGS name some of them."""
    install(session, "test")
    session.install("taplo==0.9.3", "uv==0.13.15", "ruff==0.17.8", "typos==1.53.0")
    session.run("python", "-m", "scoreboards.real_tools", *session.posargs)


@nox.session
def servers(session: nox.Session) -> None:
    """Prove on real servers that a recorded case stays green under load, and can fail. ARGS name some."""
    install(session, "test")
    session.run("python", "-m", "scoreboards.servers", *session.posargs)


@nox.session
def serializers(session: nox.Session) -> None:
    """Hold the audit to real Jackson and Gson on 650 generated classes. ARGS may give another --seed."""
    install(session, "test")
    session.run("python", "-m", "scoreboards.serializers", *session.posargs)


@nox.session
def walk(session: nox.Session) -> None:
    """Explore consecutive releases of popular tools, and some with known defects. ARGS name some of them."""
    install(session, "test")
    session.install("pyinstaller")
    session.run("python", "-m", "scoreboards.walk", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time whole runs beside other tools, and check that time and memory grow linearly. ARGS name parts."""
    install(session, "bench")
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and the check of the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    for system in ("linux", "darwin", "win32"):
        session.run("mypy", "--platform", system)
    session.run("lint-imports")
