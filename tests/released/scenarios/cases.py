"""The keys of a suite and a case, the checks and the masks, on shell scripts."""

import hashlib
import json
import shutil
import tomllib

from specimen.build import build
from specimen.packages import zip_of
from testkit.services import need

# It prints $OUT and $ERR, and then does what its argument says.
PUPPET = '#!/bin/sh\nprintf %s "$OUT"; printf %s "$ERR" >&2; eval "$1"\n'
RELEASE = {"release": {"source": "dist", "tag": "v1.2.3"}, "platforms": {"linux-x64": {"asset": "tool"}}}
REPORT = {
    "findings": "$.found[*]",
    "errors": "$.errors[*]",
    "severity": "$.level",
    "severities": ["low", "high"],
    "evidence": "$.at[*]",
    "path": "$.path",
    "line": "$.line",
    "snippet": "$.text",
    "tripwire": False,
}
PLACE = {"path": "a.txt", "line": 2, "text": "two"}
PANIC = "thread 'main' panicked at src/main.rs:2:5:\nindex out of bounds\n"


def _suite(user, name, cases, tool=PUPPET, **tables):
    """A case's `files` are written into its folder."""
    user.enter(name)
    user.write_all({"smoke.toml": RELEASE | tables, "dist/tool": tool})
    for case, keys in cases.items():
        keys = dict(keys)
        files = {"repo/a.txt": "one\ntwo\nthree\n", **keys.pop("files", {})}
        user.write_all({"case.toml": keys, **files}, under=case)


def _does(script, **keys):
    return {"args": [script], **keys}


def _prints(out="", err="", script=":", **keys):
    text = out if isinstance(out, str) else json.dumps(out)
    return {"args": [script], "env": {"OUT": text, "ERR": err}, **keys}


def _finds(*places, level="high", more=None, **keys):
    """A report of one finding, which the case expects."""
    found = {"rule": "r1", "level": level, "at": list(places)}
    return _prints({"found": [found], "errors": [], **(more or {})}, **{"finding": [{}], **keys})


def _snapshot(expected, printed, script=":"):
    return _prints(printed, script=script, stdout_file="out.txt", files={"out.txt": expected})


def masks(user):
    values = {
        "number": ("1,024", "many"),
        "duration": ("1m 2.5s", "soon"),
        "size": ("1.5MB", "big"),
        "date": ("Thu, 2 Jan 2031", "today"),
        "time": ("03:04:05.6Z", "noon"),
        "year": ("2031", "31"),
        "version": ("2.0.0-rc.1", "dev"),
        "hex": ("5e0c77d1", "xyz"),
        "id": ("a_1-b", "a.b"),
        "text": ("any words", ""),
    }
    cases = {}
    for mask, (fitting, other) in values.items():
        cases[f"ok-{mask}"] = _snapshot(f"is <{{~{mask}}}>\n", f"is <{fitting}>\n")
        cases[f"bad-{mask}"] = _snapshot(f"is <{{~{mask}}}>\n", f"is <{other}>\n")
    whole = {
        "spaces": ("a{~spaces}b\n", "a    b\n", "a-b\n"),
        "padding": ("a {~number} b\n", "a    7 b\n", "a 7 c\n"),
        "lines": ("a\n{~lines}\nz\n", "a\nb\nc\nz\n", "a\nb\nc\n"),
        "any-order": ("{~any-order}\na\nb\n{~end}\n", "b\na\n", "b\nb\n"),
        "any-order-lines": ("{~any-order}\na\n{~lines}\nb\n{~end}\n", "b\nc\na\n", "b\nc\n"),
        "sha256": (f"{{~sha256 {hashlib.sha256(b'abc').hexdigest()}}}", "abc", "abd"),
        "about": ("{~about 10 bytes}", "x" * 15, "x" * 30),
        "any": ("{~any}", "x", ""),
        "plain": ("{~~number} {x}\n", "{~number} {x}\n", "7 {x}\n"),
        "colour-and-crlf": ("red\n", "\x1b[31mred\x1b[0m\r\n", "blue\n"),
    }
    for name, (expected, fitting, other) in whole.items():
        cases[f"ok-{name}"], cases[f"bad-{name}"] = _snapshot(expected, fitting), _snapshot(expected, other)
    for mask, script in {"repo": "pwd", "~binary": 'echo "$0"', "~release": 'dirname "$0"'}.items():
        cases[f"ok-{mask.strip('~')}"] = _snapshot(f"{{{mask}}}\n", "", script)
    cases["ok-scratch"] = _snapshot("{~scratch}/{~text}\n", "", 'echo "$HOME"')
    cases["bad-repo"] = _snapshot("{repo}\n", "/elsewhere\n")
    errors = {"stderr_file": "err.txt", "files": {"err.txt": "100%\n"}}
    cases["ok-progress"], cases["bad-stderr"] = _prints(err="10%\r100%\n", **errors), _prints(**errors)
    after = {"files": {"after/a.txt": "one\ntwo\nthree\n", "after/{~number}_init.sql": "at {~time}\n"}}
    cases["ok-after"] = _does("echo at 03:04:05 > 17_init.sql", **after)
    cases["bad-after"] = _does("echo at 03:04:05 > x_init.sql", **after)
    _suite(user, "text", cases)
    user.judge("run")

    expected = {"n": "{~number}", "any": "{~any}", "s": "in {~duration}", "list": ["{~any-order}", 1, 2]}
    report = {"list": [2, 1], "s": "in 3ms", "any": [None], "n": 7, "stamp": 1}
    keys = {"report_file": "expected.json", "files": {"expected.json": json.dumps(expected)}}
    changes = {"ok": {}, "bad-number": {"n": "x"}, "bad-list": {"list": [1]}, "bad-key": {"new": 1}}
    cases = {name: _prints(report | change, **keys) for name, change in changes.items()}
    _suite(user, "json", cases, report={"volatile": ["$.stamp"]})
    user.judge("run")


def checks(user):
    one, three = PLACE | {"line": 1, "text": "one"}, PLACE | {"line": 3, "text": "three"}
    schema = {"s.json": json.dumps({"properties": {"day": {"format": "date"}}})}
    sampled = {"required": ["day"], "properties": {"day": {"type": "string", "x-sampled": True}}}
    sampled = {"files": {"s.json": json.dumps(sampled)}}
    cases = {
        "ok": _finds(PLACE),
        "ok-ordinary-stderr": _finds(PLACE, err="error: this is only a log\n"),
        "bad-crash-trace": _finds(PLACE, err=PANIC),
        "ok-crash-skipped": _finds(PLACE, err=PANIC, skip={"crash": "why"}),
        "bad-crash-signal": _finds(PLACE, script="kill -ABRT $$", skip={"crash": "why"}),
        "bad-crash-flood": _does("yes"),
        "ok-crash-in-report": _finds(PLACE, more={"note": PANIC}),
        "bad-json-empty": _prints(""),
        "bad-json-cut": _prints('{"found": ['),
        "bad-json-after": _prints('{"found": []} done'),
        "bad-json-repeated-key": _prints('{"found": [], "found": []}'),
        "bad-json-nan": _prints('{"found": [], "n": NaN}'),
        "bad-json-deep": _prints("[" * 201 + "]" * 201),
        "bad-errors": _finds(PLACE, more={"errors": ["cannot parse"]}),
        "ok-errors": _finds(PLACE, more={"errors": ["cannot parse"]}, errors=1),
        "warn-errors-absent": _prints({"found": []}),
        "bad-errors-renamed": _prints({"found": [], "error": ["x"]}),
        "bad-schema-format": _finds(PLACE, more={"day": "x"}, report={"schema": "s.json"}, files=schema),
        "bad-sampled": _finds(PLACE, report={"schema": "s.json"}, **sampled),
        "ok-sampled": _finds(PLACE, report={"schema": "s.json", "sampled": False}, **sampled),
        "bad-populated-no-list": _prints({"errors": []}),
        "bad-populated-empty": _finds(PLACE, more={"extras": {}}),
        "ok-allow-empty": _finds(PLACE, more={"extras": {}}, report={"allow_empty": ["$..extras"]}),
        "bad-populated-severity": _finds(PLACE, level="odd"),
        "bad-populated-no-location": _finds(),
        "ok-optional-location": _finds(report={"optional": ["location"]}),
        "bad-populated-snippet": _finds({"path": "a.txt", "line": 2}),
        "ok-unset-snippet": _finds({"path": "a.txt", "line": 2}, report={"snippet": False}),
        "bad-evidence-file": _finds(PLACE | {"path": "b.txt"}),
        "bad-evidence-line": _finds(PLACE | {"line": 9}),
        "bad-evidence-snippet": _finds(PLACE | {"text": "one"}),
        "ok-evidence-absolute": _finds(PLACE | {"path": "{repo}/a.txt"}),
        "ok-evidence-url": _finds(PLACE | {"path": "file://{repo}/%61.txt"}),
        "ok-first-line": _finds(PLACE | {"line": 1}, report={"first_line": 0}),
        "ok-snippet-context": _finds(PLACE | {"text": "one\ntwo"}, report={"snippet_context": True}),
        "ok-where": _finds(PLACE, finding=[{"where": {"rule": "r1", "$.at[0].line": 2}}]),
        "bad-where": _finds(PLACE, finding=[{"where": {"rule": "r2"}}]),
        "bad-at": _finds(one, three, finding=[{"at": ["a.txt:1"]}]),
        "ok-at-no-line": _finds(one, finding=[{"at": ["a.txt"]}]),
        "ok-at-least": _finds(one, three, finding=[{"at_least": ["a.txt:1"], "min_locations": 2}]),
        "bad-min-locations": _finds(one, one, finding=[{"min_locations": 2}]),
        "ok-other-findings": _finds(PLACE, finding=[], other_findings=True),
        "bad-count": _finds(PLACE, expect=[{"query": "$.found[*]", "count": 2}]),
        "bad-equals-nothing": _finds(PLACE, expect=[{"query": "$.absent", "equals": 1}]),
        "ok-from-stderr": _prints(err='{"found": [], "errors": []}', report={"from": "stderr"}),
    }
    _suite(user, "report", cases, report=REPORT, run={"max_output": "1 MiB"})
    user.judge("run")

    result = {"message": {"text": "m"}, "ruleId": "r", "properties": {}}
    where = {"artifactLocation": {"uri": "a.txt", "uriBaseId": "SRC"}, "region": {"startLine": 2}}
    run = {
        "tool": {"driver": {"name": "t"}},
        "results": [result | {"locations": [{"physicalLocation": where}]}],
    }
    sarif = {"report": {"preset": "sarif"}, "finding": [{"severity": "warning", "at": ["a.txt:2"]}]}
    failed = run | {"invocations": [{"executionSuccessful": False}]}
    lines = {"evidence": "$", "line": "$.line"}
    at = [{"at": ["a.txt:2"]}]
    cases = {
        "ok-sarif": _prints({"version": "2.1.0", "runs": [run]}, **sarif),
        "bad-sarif-no-run": _prints({"version": "2.1.0", "runs": []}, report={"preset": "sarif"}),
        "bad-sarif-failed": _prints({"version": "2.1.0", "runs": [failed]}, **sarif),
        "ok-jsonl": _prints(
            json.dumps(PLACE) + "\n",
            report=lines | {"format": "jsonl", "findings": "$[*]", "path": "$.path"},
            finding=at,
        ),
        "ok-parent": _prints(
            [{"file": "a.txt", "messages": [{"line": 2}]}],
            report=lines | {"findings": "$[*].messages[*]", "parent": "$[*]", "path": "$.file"},
            finding=at,
        ),
        "ok-path-is-key": _prints(
            {"files": {"a.txt": {"messages": [{"line": 2}]}}},
            report=lines | {"findings": "$.files.*.messages[*]", "parent": "$.files.*", "path_is_key": True},
            finding=at,
        ),
    }
    _suite(user, "shapes", cases, report={"tripwire": False})
    user.judge("run")


def surroundings_and_steps(user):
    def known(**keys):
        return {"known_issue": {"reason": "r", **keys}}

    fresh = 'test "$LANG $TZ ${PWD##*/}" = "C.UTF-8 UTC repo" -a -z "$(ls -A "$HOME")$HIDDEN$(cat)"'
    cases = {
        "ok-fresh": _does(fresh, description="d"),
        "ok-env": _does('test "$A $B $PASSED" = "suite case yours"', env={"B": "case"}),
        "ok-placeholders": _does(
            'test "{tag} {version} {major}.{minor}.{patch} {x}" = "v1.2.3 1.2.3 1.2.3 {x}"'
        ),
        "ok-stdin": _does('test "$(cat)" = "$PWD"', stdin="{repo}"),
        "ok-setup": _does("test -f made", setup=[["{binary}", "touch made"]]),
        "bad-setup": _does(":", setup=[["{binary}", "exit 1"]]),
        "ok-stderr-matches": _prints(err="a\nscanned 3 files\n", stderr_matches=r"^scanned \d+ files$"),
        "bad-stderr-matches": _prints(stderr_matches="x"),
        "ok-may-write": _does("mkdir -p out/a; touch out/a/b", may_write=["out"]),
        "bad-removes": _does("rm a.txt"),
        "ok-unset-env": _does('test -z "$HOME"', surroundings={"unset_env": ["HOME"]}),
        "ok-parent-folder": _does(
            "pwd", stdout_matches="større 日本", surroundings={"parent_folder": "større 日本"}
        ),
        "ok-slow-reader": _does("seq 3", stdout_matches="3", surroundings={"slow_reader": True}),
        "ok-closed-stdout": _does("! (seq 99999) 2>/dev/null", surroundings={"closed_stdout": True}),
        "skipped-platform": _does("false", platforms=["linux-arm64"]),
        "skipped-environment": _does("false", environments=["box"]),
        "known-matches": _prints(err=PANIC, script="exit 101", **known(matches="out of bounds")),
        "bad-known-matches": _prints(err=PANIC, **known(check="crash", matches="another error")),
        "known-also": _does("false", stdout_matches="x", **known(check="exit-code", also=["output"])),
        "bad-known-also": _does("touch new; false", **known(check="exit-code")),
        "bad-known-releases": _does("false", **known(check="exit-code", releases=">=2")),
        "bad-known-platforms": _does("false", **known(check="exit-code", platforms=["linux-arm64"])),
        "bad-known-environments": _does("false", **known(check="exit-code", environments=["box"])),
        "ok-steps": {
            "may_write": ["b"],
            "step": [
                _does('echo 1 > b; touch "$HOME/c"'),
                _does('test -f "$HOME/c" -a "$B" = step', env={"B": "step"}, timeout=20),
                {"command": ["cat", "{repo}/b"], "stdout_matches": "1"},
            ],
        },
        "bad-steps": {"step": [_does(":"), _does("exit 4"), _does(":")]},
    }
    run = {
        "command": ["sh", "{binary}"],
        "env": {"A": "suite", "B": "suite"},
        "pass_env": ["PASSED"],
        "timeout": 60,
    }
    platforms = {"linux-x64": {"asset": "tool"}, "linux-arm64": {"asset": "arm"}}
    box = {"image": "i", "user": 4711, "read_only": True, "noexec_tmp": True, "memory": "256 MiB"}
    _suite(
        user,
        "keys",
        cases,
        run=run,
        platforms=platforms,
        environments={"box": box | {"platforms": ["linux-x64"]}},
    )
    user.export(PASSED="yours", HIDDEN="yours", DOCKER_HOST=f"unix://{user.folder}/no-engine")
    user.judge("run")
    user.command("run --env box --case ok-fresh  # no engine")


def versions(user):
    for printed, keys, flags in [
        ("tool v1.2.3+abc", {}, ""),
        ("tool 1.2.30", {}, ""),
        ("tool 1.2.3-SNAPSHOT", {}, ""),
        ("tool 1.2.2; update available: 1.2.3", {}, ""),
        ("tool 1.3.0", {"or_later": True}, ""),
        ("tool 1.3.0", {"or_later": True}, "--release v1.2.3"),
        ("tool 1.2", {"expect": "tool {major}.{minor}"}, ""),
        ("tool 1.2.3", {"exit_code": 2}, ""),
    ]:
        version = {"args": [f"echo '{printed}'"], **keys}
        _suite(user, str(len(user.notes)), {"one": _does(":")}, version=version)
        user.judge(f"run {flags} # {printed} {' '.join(keys)}".strip())


def wrong_suites(user):
    armed = REPORT | {"tripwire": True}
    for name, (case, tables) in {
        "no case expects a finding": (_prints({"found": []}), {"report": armed}),
        "no case expects two places": (_finds(PLACE), {"report": armed}),
        "a malformed query": (_does(":"), {"report": {"findings": "$[", "tripwire": False}}),
        "an unknown platform": (_does(":"), {"platforms": {"plan9-x64": {"asset": "tool"}}}),
        "a step's key at the top": ({"exit_code": 1, "step": [_does(":")]}, {}),
        "a case in a deeper folder": (_does(":", files={"../deep/er/case.toml": ""}), {}),
        "a repo with no case": (_does(":", files={"../lost/repo/a.txt": ""}), {}),
        "an unknown keyword": (_does(":", files={"s": '{"requird": []}'}), {"report": {"schema": "one/s"}}),
        "then without if": (_does(":", files={"s": '{"then": {}}'}), {"report": {"schema": "one/s"}}),
        "a filter with no version": (_does(":", releases=">=1"), {"release": {"source": "dist"}}),
    }.items():
        _suite(user, name, {"one": case}, **tables)
        user.command(f"run  # {name}")
    _suite(user, "right", {"all/one": _does(":")})
    text = 'name = "other"\ncases = "all"\n' + (user.folder / "smoke.toml").read_text()
    user.write("smoke.toml", "\ufeff" + text.replace("\n", "\r\n"))
    user.note("suite", user.judge("run  # name, cases, a BOM and CRLF").result["suite"])


def emulation(user):
    need(shutil.which("qemu-x86_64") and shutil.which("qemu-aarch64"), "qemu-user is not installed")
    case = {"args": ["--help"], "stdout_matches": "Usage"}
    platforms = {"linux-x64": {"asset": "tool", "min_cpu": "x86-64-v2"}, "linux-arm64": {"asset": "arm"}}
    environments = {"old": {"cpu": "x86-64-v2"}, "new": {"cpu": "x86-64-v4"}}
    cases = {
        "one": case,
        "pages": case | {"surroundings": {"page_size": 16384}, "platforms": ["linux-arm64"]},
    }
    _suite(user, "qemu", cases, build().read_bytes(), platforms=platforms, environments=environments)
    user.write("dist/arm", build(target="aarch64-linux-gnu.2.17").read_bytes())
    user.judge("run --env old --case one")
    user.command("run --env new")
    user.judge("run --platform linux-arm64 --case one")


TIDY = """#!/bin/sh
case $1 in -*) exit 2; esac
cp "$1" "$1.orig"
sed 's/ *= */ = /' "$1.orig" > "$1"
echo "$(grep -c . "$1") settings formatted in 0.00s, process $$"
"""


def snapshots(user):
    user.enter("tidy")
    user.write_all({"dist/tidy": TIDY, "sample/app.conf": "name=demo\nsize  =  3\n", "other/b.conf": "a=1\n"})
    user.command("init dist/tidy --repo sample -- app.conf")
    user.note_files("first/**/*.*")
    user.command("init dist/tidy --repo sample -- app.conf  # it overwrites nothing")
    user.command("run")
    user.edit("dist/tidy", " = /", " : /")
    user.judge("run  # changed")
    for line in ("accept --dry-run", "run", "accept", "run", "add . short --repo other -- b.conf"):
        user.command(line)
    user.note_files("short/**/*.*")
    user.judge("sabotage")
    user.edit("dist/tidy", "settings", "lines")
    user.judge("run  # other words")
    user.write("dist/tidy", "#!/bin/sh\nkill -SEGV $$\n")
    user.command("accept  # a crash")


def what_init_refuses(user):
    finding = {"file": "a.txt", "line": 1, "severity": "error", "message": "m"}
    for name, (script, flags) in {
        "a crash": ("kill -SEGV $$", ""),
        "a launcher's crash": ("echo result; exit 139", ""),
        "giving up": ("echo 'cannot go on' >&2; exit 2", ""),
        "doing nothing": (":", ""),
        "hollow findings": ("echo '[{},{}]'", ""),
        "a hang": ("sleep 60", "--timeout 0.3"),
        "text that looks like JSON": ("echo '[{},{}]'", "--no-report"),
        "an allowed {}": (f"echo '{json.dumps([finding | {'extras': {}}])}'", "--allow-empty '$..extras'"),
        "piped text": ("tr a-z A-Z", ""),
    }.items():
        user.enter(name)
        user.write_all(
            {"dist/tool": f"#!/bin/sh\ncase $1 in -*|version) exit 2; esac\n{script}\n", "s/a.txt": "a\n"}
        )
        stdin = b"text" if name == "piped text" else b""
        done = user.command(f"init dist/tool --repo s {flags} -- a.txt  # {name}", stdin=stdin)
        user.note("wrote a suite", (user.folder / "smoke.toml").exists())
        if done.code == 0:
            user.note("stdin", tomllib.loads((user.folder / "first/case.toml").read_text()).get("stdin"))
            user.command(f"run  # {name}")


OPTIONS = f"""#!/bin/sh
case "$*" in
*--help*) cat <<END
Usage: tool [OPTIONS] FILE

Options:
      --quiet            Say less
      --strict           Check more
      --old              An old switch
      --format <FORMAT>  Output format [possible values: text, json]
      --publish          Publish the result to the server
  -h, --help             Print help
END
;;
*--strict*|*--publish*|*--level*) printf "{PANIC}" >&2; exit 101;;
*--old*) echo "error: unexpected argument '--old' found" >&2; exit 2;;
*json*) echo '[{{}},{{}}]';;
*) cat a.txt;;
esac
"""


def explore(user):
    case = {"one": {"args": ["a.txt"], "stdout_matches": "two"}}
    _suite(user, "options", case, OPTIONS)
    user.command("explore --dry-run", "--strict", "--publish")
    user.judge("explore")
    user.judge("explore --option=--quiet --keep-temp")
    user.judge("explore --option=--quiet --option=--strict --budget 1")
    user.command("explore --option='--format*' --variants")
    user.command("explore --option=--strict --save")
    user.note("cases", len(list(user.folder.glob("*/case.toml"))))
    user.command("run  # with the saved case")
    table = {"skip": ["--strict", "--format=j*"], "add": ["--level 9"], "help": ["--help-all"], "budget": 50}
    _suite(user, "table", case, OPTIONS, explore=table)
    user.judge("explore  # with [explore]")
    _suite(user, "none", case, "#!/bin/sh\ncat a.txt\n")
    user.command("explore  # no option")


def variants_and_probes(user):
    tool = "#!/bin/sh\ngrep -rn two . && ! grep -rq \"$(printf '\\r')\" . || kill -SEGV $$\n"
    case = {"args": [], "stdout_matches": "two"}
    issue = {"known_issue": {"reason": "r", "check": "crash", "variants": ["crlf"]}}
    cases = {"one": case, "known": case | issue, "own": case | {"variants": ["repeat"]}}
    _suite(user, "variants", cases, tool, run={"variants": ["two-copies", "crlf"]})
    user.judge("run --variants")

    _suite(user, "weak", {"one": _prints("result\n")})
    user.command("sabotage  # it checks the exit code alone")

    platforms = {
        "linux-x64": {"asset": "tool"},
        "jvm": {"asset": "tool.jar", "command": ["sh", "-c", "eval $JAR", "{binary}"]},
    }
    cases = {
        "same": {"args": ["cat a.txt"], "env": {"JAR": "cat a.txt"}},
        "stdout": {"args": ["cat a.txt"], "env": {"JAR": "head -1 a.txt"}},
        "stderr": {"args": ["cat a.txt; echo note >&2"], "env": {"JAR": "cat a.txt"}},
        "exit": {"args": ["cat a.txt; false"], "env": {"JAR": "cat a.txt"}},
    }
    _suite(user, "reference", cases, platforms=platforms, reference="jvm")
    user.write("dist/tool.jar", zip_of({"A.class": b"\xca\xfe\xba\xbe\0\0\0\x34"}))
    user.judge("parity")
