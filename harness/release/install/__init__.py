"""`[install]`: a release's packages, installed as a user would install them, with the user's pip or npm."""

from harness.errors import SuiteError
from harness.release.artifact import Artifact
from harness.release.install.installer import Installer
from harness.release.sources import Release
from harness.suite.load import Suite
from harness.suite.model import Platform

__all__ = ["Installer", "installer_for"]


def installer_for(suite: Suite, release: Release, platform: Platform, artifact: Artifact) -> Installer:
    """Fetches the other packages of the release that the platform's package goes with."""
    if artifact.packed is None:
        raise SuiteError(
            f"{suite.path}: install: {artifact.asset} is neither a wheel nor a tarball from `npm pack`",
            "Name such packages in [platforms], or take out [install].",
        )
    if artifact.asset.endswith(".whl"):
        from harness.release.install.pip import PipInstaller

        return PipInstaller(suite, release, platform, artifact)
    from harness.release.install.npm import NpmInstaller

    return NpmInstaller(suite, release, platform, artifact)
