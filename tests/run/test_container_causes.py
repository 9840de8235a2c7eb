"""Through the command line, on a real engine: each hostile setting passes one build and explains another."""

import re

import pytest

from harness.platforms import Target, this_machine
from specimen.build import TARGETS, build
from testkit.images import image
from testkit.services import need
from tests.run.running import run_once, smoke

pytestmark = pytest.mark.docker
MUSL = {"target": TARGETS["linux-x64-musl"], "flags": ["-dynamic"]}  # zig takes a minute for a static musl
NEW_GLIBC = {"target": "x86_64-linux-gnu.2.34"}

LOCKED_DOWN = {"user": 4711, "noexec_tmp": True, "read_only": True, "memory": "64 MiB"}

# The image, the environment's options and the build.
FIT = {
    "musl": ("musl", {}, MUSL),
    "old-glibc": ("glibc-2.17", {}, {}),
    "locked-down": ("glibc", LOCKED_DOWN, {}),
    "slow-but-in-time": ("glibc-2.28", {}, {"fault": "slow"}),
}
# The same, and what the user reads.
UNFIT = {
    "musl": ("musl", {}, {}, "loader /lib64/ld-linux-x86-64.so.2.*linked against glibc"),
    "old-glibc": ("glibc-2.17", {}, NEW_GLIBC, "Likely cause.*newer glibc"),
    "unknown-user": ("glibc", {"user": 4711}, {"fault": "needs-user-record"}, "Likely cause.*/etc/passwd"),
    "noexec-tmp": ("glibc", {"noexec_tmp": True}, {"fault": "executes-from-tmp"}, "Likely cause.*noexec"),
    "read-only": ("glibc", {"read_only": True}, {"fault": "writes-to-root"}, "Likely cause.*read-only"),
    "memory": ("glibc", {"memory": "64 MiB"}, {"fault": "memory-hog"}, "ran out of memory"),
    "timeout": ("glibc-2.28", {}, {"fault": "hang"}, "timed out after 0.5 s"),
}


@pytest.fixture(autouse=True)
def _x64(engine):
    need(this_machine() == Target("linux", "x64"), "the images are made for linux-x64")


@pytest.mark.parametrize("setting", FIT)
def test_a_fit_build_passes(setting, docker_host, tmp_path):
    kind, options, fit = FIT[setting]
    code, output, result = smoke(tmp_path, build(**fit), {"image": image(docker_host, kind), **options})
    assert (code, [case["verdict"] for case in result["cases"]]) == (0, ["pass"]), output


@pytest.mark.parametrize("setting", UNFIT)
def test_an_unfit_build_fails_with_its_cause(setting, docker_host, tmp_path):
    kind, options, unfit, cause = UNFIT[setting]
    environment = {"image": image(docker_host, kind), **options}
    code, output, _ = smoke(
        tmp_path, build(**unfit), environment, timeout=0.5 if setting == "timeout" else 30
    )
    assert code == 1, output
    assert re.search(cause, output), output


@pytest.mark.parametrize("fault", ["needs-user-record", "executes-from-tmp", "writes-to-root", "memory-hog"])
def test_it_is_the_setting_that_fails_the_build(fault, docker_host):
    assert run_once(build(fault), image=image(docker_host, "glibc")).exit_code == 0
