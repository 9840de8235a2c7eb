"""Small results for the tests of the reports."""

from harness.result import ArtifactResult, CaseResult, Check, Evidence, Result, Run, SourceFile

HOSTILE = (
    '</pre></code></details>]]><script>document.title="ran"</script><img src=x id=planted>" id="planted\n\n'
    "# heading [link](x) ![image](x) ``` | &lt; %0A\r::error::forged\n  ::stop-commands::x\n"
    "a ##[error]forged \x1b[2J\x00\ud800\uffff\u202e"
)


def case(name, verdict="pass", message="what was seen", **fields):
    checks = [Check("populated", verdict, message, "the next step")]
    defaults = {"platform": "linux-x64", "env": "host", "checks": checks, "runs": [Run(1, 0.25)]}
    return CaseResult(case=name, verdict=verdict, **defaults | fields)


def artifact(*checks, **fields):
    defaults = {"platform": "linux-x64", "asset": "tool"}
    return ArtifactResult(checks=list(checks), **defaults | fields)


def result_of(*cases, artifacts=(), checks=()):
    result = Result.begin("run", "tool", "0" * 64, "dist")
    return result.changed(cases=cases, artifacts=tuple(artifacts), checks=tuple(checks))


def hostile_result(text=HOSTILE):
    """The text stands wherever a suite, a release or a binary can put one."""
    check = Check(text, "fail", text, text)
    evidence = Evidence([text], text, text, text, [SourceFile(text, text, [1], [2])])
    texts = dict.fromkeys(("platform", "env", "variant", "description", "rerun", "kept"), text)
    result = result_of(
        case(text, "fail", checks=[check], evidence=evidence, **texts),
        case(text, "skipped", text),
        artifacts=[artifact(check, platform=text, asset=text, sha256=text)],
        checks=[check, Check(text, "pass", text)],
    )
    texts = dict.fromkeys(
        ("suite", "release", "source", "command", "started", "harness", "suite_sha256"), text
    )
    return result.changed(machine={text: text}, **texts)
