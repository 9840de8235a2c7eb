"""Whether a package is whole: it holds what its own metadata names, and what its last release held."""

from harness.release.artifact import Unpacked
from harness.result import Check


def check_package(package: Unpacked) -> list[Check]:
    """Of a wheel or an npm tarball."""
    if package.is_wheel:
        from harness.release.contents.wheel import check_wheel

        checks = list(check_wheel(package))
    else:
        from harness.release.contents.npm import check_tarball

        checks = list(check_tarball(package))
    return checks or [Check("package", "pass", "it holds what its metadata names")]
