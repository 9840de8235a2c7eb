"""Results with chosen numbers, for what real timings cannot show reliably."""

from harness.result import ArtifactResult, CaseResult, Check, Result, Run
from testkit.suites import HERE


def case(name="one", seconds=(0.2, 0.2, 0.2), memory=100_000_000, verdict="pass", **fields):
    checks = [Check("exit-code", "fail" if verdict == "flaky" else verdict)]
    checks += [Check("flaky", "flaky")] * (verdict == "flaky")
    runs = [Run(0, each, memory, verdict != "fail") for each in seconds]
    fields = {"platform": HERE, "env": "host", "case_sha256": "same"} | fields
    return CaseResult(case=name, verdict=verdict, runs=runs, checks=checks, **fields)


def result(*cases, size=50_000_000, facts=None, release="v1", cpu="one kind", suite="demo", platform=HERE):
    artifact = ArtifactResult(
        platform=platform,
        asset="tool",
        sha256="0" * 64,
        checks=[Check("checksum", "pass")],
        size=size,
        facts=facts or {},
    )
    made = Result.begin("run", suite, "", "dist")
    made.machine["cpu"] = cpu
    return made.changed(release=release, artifacts=(artifact,), cases=cases)
