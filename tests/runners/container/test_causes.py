"""Through the command line, on a real engine: each hostile setting passes one build and explains another."""

import pytest

from harness.platforms import Target, this_machine
from tests.runners.running import run_once, smoke
from tests.specimen.build import TARGETS, build
from tests.support.images import image
from tests.support.services import need

pytestmark = pytest.mark.docker
MUSL = {"target": TARGETS["linux-x64-musl"]}
NEW_GLIBC = {"target": "x86_64-linux-gnu.2.34"}

# The image, the environment's options, the build that passes, the one that fails, and what the user reads.
SETTINGS = {
    "musl": ("musl", {}, MUSL, {}, ["/lib64/ld-linux-x86-64.so.2", "linked against glibc"]),
    "old-glibc": ("glibc-2.17", {}, {}, NEW_GLIBC, ["GLIBC_2.3", "Likely cause"]),
    "unknown-user": ("glibc", {"user": 4711}, {}, {"fault": "needs-user-record"}, ["user", "Likely cause"]),
    "noexec-tmp": ("glibc", {"noexec_tmp": True}, {}, {"fault": "executes-from-tmp"}, ["noexec"]),
    "read-only": ("glibc", {"read_only": True}, {}, {"fault": "writes-to-root"}, ["Read-only file system"]),
    "memory": ("glibc", {"memory": "64 MiB"}, {}, {"fault": "memory-hog"}, ["out of memory"]),
    "timeout": ("glibc-2.28", {}, {}, {"fault": "hang"}, ["timeout"]),
}


@pytest.fixture(autouse=True)
def _x64(engine):
    need(this_machine() == Target("linux", "x64"), "the images are made for linux-x64")


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_fit_build_passes(setting, docker_host, tmp_path):
    kind, options, fit, _, _ = SETTINGS[setting]
    code, output, result = smoke(tmp_path, build(**fit), {"image": image(docker_host, kind), **options})
    assert (code, [case["verdict"] for case in result["cases"]]) == (0, ["pass"]), output


@pytest.mark.parametrize("setting", SETTINGS)
def test_an_unfit_build_fails_with_its_cause(setting, docker_host, tmp_path):
    kind, options, _, unfit, cause = SETTINGS[setting]
    environment = {"image": image(docker_host, kind), **options}
    code, output, _ = smoke(
        tmp_path, build(**unfit), environment, timeout=0.5 if setting == "timeout" else 30
    )
    assert code == 1, output
    for words in cause:
        assert words in output


@pytest.mark.parametrize("fault", ["needs-user-record", "executes-from-tmp", "writes-to-root", "memory-hog"])
def test_it_is_the_setting_that_fails_the_build(fault, docker_host):
    assert run_once(build(fault), image=image(docker_host, "glibc")).exit_code == 0
