"""`nox -l` lists the sessions. Plain `nox` runs lint, tests and smoke."""

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests", "smoke"]
nox.options.reuse_venv = "yes"

PLATFORMS = ["linux-x64", "linux-arm64", "macos-arm64", "macos-x64", "windows-x64"]


def install(session: nox.Session, *groups: str) -> None:
    project = nox.project.load_toml("pyproject.toml")
    session.install("-e", ".", *nox.project.dependency_groups(project, *groups))
    # An editable install brings no bytecode, and under PYTHONDONTWRITEBYTECODE it would never get any.
    session.run("python", "-m", "compileall", "-q", "harness", log=False)


@nox.session
def smoke(session: nox.Session) -> None:
    """Run the bundled suites for this machine, or pass ARGS to `native-smoke run`."""
    if session.posargs:
        install(session)
        session.run("native-smoke", "run", *session.posargs)
    else:
        install(session, "specimen")
        session.run("python", "-m", "tests.bundled")


@nox.session
@nox.parametrize("name", PLATFORMS, ids=PLATFORMS)
def platform(session: nox.Session, name: str) -> None:
    """Download one platform's binaries, inspect them, and run them if this machine can."""
    install(session, "specimen")
    session.run("python", "-m", "tests.bundled", name)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the project's tests. Those that need Docker, qemu or Chromium skip without them."""
    install(session, "test")
    session.run("pytest", "-m", "not wine", *(session.posargs or ["-n", "auto"]))


@nox.session
@nox.parametrize("major", [8, 9], ids=["8", "9"])
def plugin(session: nox.Session, major: int) -> None:
    """Run the bundled suites through the pytest plugin. pytest 8 gets subtests from pytest-subtests."""
    install(session, "specimen")
    session.install(f"pytest=={major}.*", "hypothesis", "pytest-xdist")
    session.run("pytest", "-q", "-n", "auto", "tests/test_pytest_plugin.py")
    suites = [f"fixtures/{name}/smoke.toml" for name in ("docswatcher", "closure-compiler", "zizmor")]
    session.run("python", "-m", "tests.specimen.stand_in", "pytest", "-q", "-n", "auto", *suites)


@nox.session
def windows(session: nox.Session) -> None:
    """Run the Windows code with Windows CPython under Wine."""
    install(session, "test")
    session.run("pytest", "-m", "wine", "tests/windows", *session.posargs)


@nox.session
def escapes(session: nox.Session) -> None:
    """Score the harness on 33 kinds of defect that reached users, beside two baselines."""
    install(session, "test")
    session.run("python", "-m", "tests.escapes", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time whole runs beside pytest and xargs, and check that time and memory grow linearly."""
    install(session, "specimen")
    session.run("python", "-m", "tests.bench", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and the check of the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    for system in ("linux", "darwin", "win32"):
        session.run("mypy", "--platform", system)
    session.run("lint-imports")
