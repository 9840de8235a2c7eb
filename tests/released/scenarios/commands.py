"""Each command, on the specimen and the suite in suite/."""

import hashlib
import json
import re
import shutil
import subprocess
import tomllib

from specimen.build import TARGETS, build

SCAN = "match {repo} --format json --today 2026-09-24"
FINDING = 'exit_code = 1\n[[finding]]\nseverity = "breaking"\nat = ["app.py:1"]\n'
MODEL = 'MODEL = "dall-e-2"\n'
COMMANDS = "run inspect init add accept matrix gate check-report parity coverage sabotage"
COMMANDS += " baseline history bisect canary explore audit"


def healthy(user):
    user.publish()
    user.judge("run --html page.html")
    user.note_files("*.html")
    user.judge("run --case breaking --variants")
    user.forget("result", "case breaking [turkish-locale]")  # it depends on the machine's locales
    user.judge("run --case three-places", whole=True)
    user.judge("run smoke.toml --case clean --jobs 1 --env all --platform linux-x64 --release latest")


def hollow(user):
    user.publish("hollow-findings")
    user.judge(
        "run --case three-places",
        "reachability-metadata.json",
        "native-smoke run . --case three-places --keep-temp",
        whole=True,
    )
    user.judge("run --case warning --case clean")


def faults(user):
    # With a knowledge/ folder here, checkout-only would pass if the binary ran in the caller's folder.
    (user.folder / "knowledge").mkdir()
    for fault, cases, *phrases in [
        ("multi-location-crash", "two-places breaking", "instantiate the array class", 'Evidence[]"}'),
        ("three-location-crash", "*-places", "instantiate the array class"),
        ("crash-exits-1", "breaking warning"),
        ("wrong-version", "breaking", "0.3.1"),
        ("checkout-only", "clean", "Resource File System is not present"),
        ("log-on-stdout", "clean"),
        ("drops-column", "breaking clean report-file", "column"),
        ("segfault", "clean validate", "SIGSEGV", "--case clean --keep-temp"),
        ("large", "clean", "max_size"),
    ]:
        user.publish(fault)
        user.judge(f"run --case {cases.replace(' ', ' --case ')}  # {fault}", *phrases)
    user.publish("multi-location-crash")
    issue = '[known_issue]\nreason = "r"\ncheck = "crash"\nmatches = "Evidence\\\\[\\\\]"'
    user.write("two-places/case.toml", f"exit_code = 1\n{issue}")
    user.judge("run --case two-places  # the manual's known issue")
    user.publish("flaky")
    user.judge("run --case breaking --runs 2  # flaky")
    user.write("breaking/case.toml", f"allow_flaky = true\n{FINDING}")
    user.judge("run --case breaking --runs 2  # allow_flaky")
    user.publish("hang")
    user.write("clean/case.toml", "timeout = 0.3")
    user.judge("run --case clean  # hang")


def faults_under_variants(user):
    for fault, variant in [
        ("non-ascii-path", "non-ascii-path"),
        ("needs-home", "no-home"),
        ("cut-at-64k", "large-report"),
    ]:
        user.publish(fault)
        user.write("breaking/case.toml", f'variants = ["{variant}"]\n{FINDING}')
        user.judge(f"run --case breaking --variants  # {fault}")
    user.publish("needs-home")
    user.write("breaking/case.toml", f'variants = ["no-home"]\n{FINDING}')
    user.command("run --case breaking --save-variants")
    user.note_files("breaking*/case.toml")
    user.judge("run --case 'breaking?*'")


def case_keys(user):
    user.publish()
    text = 'report = false\nargs = ["--version"]\n'
    write = (
        'exit_code = 1\nargs = ["match", ".", "--format", "json", "--report", "out.json"]\nreport = false\n'
    )
    cases = {
        "setup": f'setup = [["cp", "app.txt", "app.py"], ["rm", "app.txt"]]\n{FINDING}',
        "setup-fails": 'setup = [["false"]]',
        "exit-code": FINDING.replace("= 1", "= 0"),
        "other-line": FINDING.replace("py:1", "py:2"),
        "expect": FINDING + '[[expect]]\nquery = "$[0].severity"\nequals = "info"',
        "skip": 'exit_code = 1\nskip = { findings = "not yet" }',
        "later": 'releases = ">=9"',
        "known": 'exit_code = 1\n[known_issue]\nreason = "r"\ncheck = "findings"',
        "known-but-passes": FINDING + '[known_issue]\nreason = "r"\ncheck = "crash"',
        "known-but-other": 'exit_code = 1\n[known_issue]\nreason = "r"\ncheck = "crash"',
        "stdout-matches": text + 'stdout_matches = "9[.]9"',
        "stdout-file": text + 'stdout_file = "out.txt"',
        "writes": write,
        "may-write": write + 'may_write = ["*.json"]',
        "after": text,
    }
    for name, case in cases.items():
        user.write(f"k-{name}/case.toml", case)
        user.write(f"k-{name}/repo/app.{'txt' if name == 'setup' else 'py'}", MODEL)
    user.write("k-stdout-file/out.txt", "another text\n")
    user.write("k-after/after/app.py", "another text\n")
    user.judge("run --case 'k-*'")
    user.judge("run --case k-known")
    user.judge("run --case k-later")
    done = user.command("run --case clean --keep-temp --json kept.json")
    (case,) = json.loads((user.folder / "kept.json").read_bytes())["cases"]
    user.note("names the kept folder", case["kept"] in done.text)


def wrong_calls_and_releases(user):
    user.judge("run  # no such release")
    user.publish()
    user.judge("run --case absent")
    user.judge("run --release ''")
    user.judge("run --from ''")
    user.judge("run --platform ''")
    user.judge("run --platform absent")
    user.command("run --json smoke.toml")
    user.command("run --case clean --json smoke.toml/result.json")
    user.command("absent")
    user.judge("run --env absent")
    user.server.upload("v0.3.1", "tool", build("segfault").read_bytes())
    user.judge("run  # another checksum")
    user.server.publish("v0.3.1", {"other": b"x"})
    user.judge("run  # no asset")
    user.write("page", "<html></html>")
    user.judge("run --from page --case clean")
    user.write("clean/case.toml", "exit_cod = 0")
    user.judge("run  # an unknown key", "exit_cod")


def flags(user):
    user.command("--help", *COMMANDS.split())
    for command in COMMANDS.split():
        listed = re.findall(r"(?m)^  (?:-\w, )?(--[a-z-]+)", user.command(f"{command} --help").stdout)
        user.note("flags", dict.fromkeys(listed, True))


def pipeline(user):
    user.publish()
    user.note("matrix", json.loads(user.command("matrix").stdout))
    user.note("matrix", json.loads(user.command("matrix --apt").stdout))
    user.judge("inspect")
    user.command("run --json whole.json")
    user.command("run --case clean --json part.json")
    user.judge("gate . whole.json --release v0.3.1")
    user.judge("gate . part.json --release v0.3.1")
    user.publish("hollow-findings")
    user.judge("gate . whole.json --release v0.3.1  # other bytes")
    summary = user.write("summary.md", "")
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": summary}
    user.command("run --case breaking", "::error ", env=actions)
    user.note("the summary names the case", "breaking" in summary.read_text())


def saved_reports(user):
    scan = [build(), *SCAN.replace("{repo}", "breaking/repo").split()]
    user.write("report.json", subprocess.run(scan, cwd=user.folder, capture_output=True).stdout)
    user.write("hollow.json", "[{}]")
    user.judge("check-report . report.json --repo breaking/repo")
    user.judge("check-report . report.json --fail-on warning")
    user.judge("check-report . report.json --repo clean/repo")
    user.judge("check-report . hollow.json")
    user.command("check-report . - --fail-on breaking", stdin=b"[{},{},{},{}]")
    user.command("check-report . - --fail-on breaking  # none", stdin=b"[]")
    user.write("powershell.json", (user.folder / "report.json").read_text().encode("utf-16"))
    user.command("check-report . powershell.json")


def authoring(user):
    user.publish()
    user.write("sample/app.py", MODEL * 2)
    user.command("add . added --repo sample")
    user.note_files("added/**/*.*")
    user.note("case", tomllib.loads((user.folder / "added/case.toml").read_text()))
    user.forget("case", "description")
    user.write("added/repo/app.py", "\n" + MODEL * 2)
    for line in ("accept --dry-run", "run", "accept", "run"):
        user.command(f"{line} --case added")
    user.publish("hollow-findings")
    user.command("accept --case added  # hollow")


def first_suite(user):
    user.write("new/dist/tool", build().read_bytes()).chmod(0o755)
    shutil.copytree(user.folder / "three-places/repo", user.folder / "sample")
    user.command(f"init dist/tool --repo ../sample -- {SCAN}", cwd="new")
    user.note_files("new/**/smoke.toml")
    user.note_files("new/noxfile.py")
    (suite,) = (path.parent for path in user.folder.glob("new/**/smoke.toml"))
    run = f"run {suite.relative_to(user.folder / 'new')}"
    user.note_files("new/.gitattributes")
    user.note_files("new/report.schema.json")
    user.note("report", tomllib.loads((suite / "smoke.toml").read_text())["report"])
    for key in ("severities", "from", "first_line"):
        user.forget("report", key)
    user.note("case", tomllib.loads((suite / "first/case.toml").read_text()))
    user.forget("case", "description")
    user.command(run, cwd="new")
    user.write("new/dist/tool", build("hollow-findings").read_bytes())
    user.command(f"{run}  # hollow", cwd="new")


def probes(user):
    user.publish()
    user.judge("sabotage --case '*-places' --case clean --case breaking")
    user.judge("coverage")
    user.judge("coverage --min 100 --case clean")
    user.publish("drops-column", "v0.3.2")
    user.publish(None, "v0.3.3")
    user.judge("parity --release v0.3.3 --against v0.3.1 --case '*-places'")
    user.judge("parity --release v0.3.2 --against v0.3.1 --case breaking --case clean", "column")
    user.forget("result", "run", "parity")  # it said "pass" beside a failure
    user.judge("parity --release v0.3.3 --against v0.3.1 --repo warning/repo")
    user.judge("sabotage --release v0.3.2 --case breaking")


def history(user):
    for name in ("warning", "report-file", "missing-path", "validate", "two-places"):
        shutil.rmtree(user.folder / name)
    user.publish()
    user.command("history --history past")
    user.judge("baseline --history past")
    # A busy machine makes a case slow, which warns. So beside a baseline only the exit code is recorded.
    user.command("run --history past --case breaking")
    user.note_files("past/*.json")
    user.command("history --history past --html past.html", "v0.3.1", "breaking")
    user.note_files("*.html")
    user.command("canary --history past")
    user.publish(None, "v0.3.3")
    for _ in range(2):
        user.command("canary --history past")
        user.note("pin", tomllib.loads((user.folder / "smoke.toml").read_text())["release"]["tag"])
    user.publish("hollow-findings", "v0.3.4")
    user.command("canary --history past  # hollow")
    user.judge("bisect --good v0.3.1 --bad latest", "first bad release: v0.3.4")
    user.command("bisect --good v0.3.1 --bad v0.3.3 --case clean --runs 2")
    user.command("bisect --good v0.3.4 --bad v0.3.1")
    user.command("history --history past --last 1 --case clean --platform linux-x64 --env host")
    user.command("canary --history past --from past.html")
    user.command("baseline --history red --release v0.3.4")
    user.note_files("red/*.baseline.*")


def plugin(user):
    user.publish("multi-location-crash")
    user.write("later/case.toml", 'releases = ">=9"')
    user.write("known/case.toml", 'exit_code = 1\n[known_issue]\nreason = "r"\ncheck = "exit-code"')
    user.pytest("smoke.toml -k 'places or later or known'", "instantiate the array class")
    user.write("tool", build().read_bytes())
    flags = "--smoke-from=tool --smoke-release=v0.3.1 --smoke-platform=linux-x64 --smoke-env=host"
    user.pytest(f"smoke.toml -k breaking {flags}")


def drift(user):
    user.publish()
    user.edit("smoke.toml", 'max_size = "1 MB"\n', "")
    user.command("baseline --history past --runs 3")
    shutil.rmtree(user.folder / "warning")
    user.publish("large")
    # A busy machine makes a case slow, which warns, so only these checks are recorded.
    for more in ("", '[history]\nfail_on = ["size"]\n'):
        user.edit("smoke.toml", "[version]", f"{more}[version]")
        user.command(f"run --history past --json drift.json  # {'fail_on' if more else 'by default'}")
        user.note_checks("drift.json", "size", "vanished")
    for path in user.folder.glob("past/*.baseline.*"):
        path.write_text("{")
    user.command("run --history past --case clean  # a damaged baseline")


def gate_refusals(user):
    tool = build().read_bytes()

    def ship(data, listed=None):
        user.write("dist/tool", data)
        user.write("dist/checksums.txt", f"{hashlib.sha256(listed or data).hexdigest()}  tool\n")

    def gate(results, note="", release="--release v0.3.1"):
        user.command(f"gate . {results} --from dist {release}  # {note}".removesuffix("  # "))

    ship(tool)
    run = "run --from dist --release v0.3.1"
    user.command(f"{run} --case '[a-m]*' --json split/0.json")
    user.command(f"{run} --case '[n-z]*' --json split/1.json")
    gate("split", "results add up")
    gate("split", "the tag that they agree on", release="")
    gate("split/0.json", "some cases only")
    gate("split", "another tag", release="--release v0.3.0")
    user.write("damaged.json", "{")
    gate("split damaged.json")
    user.command("gate . split --from dist/tool --release v0.3.1")
    user.command("coverage --from dist --release v0.3.1 --json coverage.json")
    gate("coverage.json", "no result of run")
    ship(build("hollow-findings").read_bytes())
    user.command(f"{run} --case breaking --json red.json")
    gate("split", "other bytes")
    ship(tool)
    gate("split red.json")
    ship(tool, listed=b"other")
    gate("split", "another hash is listed")
    (user.folder / "dist/checksums.txt").unlink()
    gate("split", "no checksum file")
    ship(tool)
    user.write("clean/repo/more.py", "\n")
    gate("split", "the suite has changed")

    user.enter("rows")
    user.write("dist/tool", tool)
    user.write("dist/arm", build(target=TARGETS["linux-arm64"]).read_bytes())
    user.write("one/case.toml", 'args = ["--help"]\nstdout_matches = "Usage"')
    head = '[release]\nsource = "dist"\ntag = "1"\n[platforms.linux-x64]\nasset = "tool"\nrunner = "mine"\n'
    arm = '[platforms.linux-arm64]\nasset = "arm"\n'
    for note, more in {
        "a row has no result": f'{arm}[environments.old]\ncpu = "x86-64-v2"',
        "inspect_only": f"{arm}inspect_only = true",
        "a broken promise": f"{arm}inspect_only = true\nstatic = true",
    }.items():
        user.write("smoke.toml", head + more)
        user.note("matrix", json.loads(user.command(f"matrix  # {note}").stdout or "null"))
        user.command(f"run --json one.json  # {note}")
        gate("one.json", note, release="")
    user.write("smoke.toml", head + '[platforms.macos-ppc]\nasset = "ppc"')
    user.command("matrix  # no runner")
