"""One release of one source: find a platform's asset, verify it, and pick the program in it."""

from harness.artifact import Artifact
from harness.errors import BrokenRelease, SmokeError, SuiteError
from harness.result import Check
from harness.sources import cache
from harness.sources.checksums import Claim, claims_in
from harness.sources.program import choose_program
from harness.sources.source import Asset, Source, is_glob, local_errors, matching
from harness.suite.model import Platform
from harness.text import some
from harness.versions import fill, fill_release


class Release:
    def __init__(self, origin: Source) -> None:
        self.source: str = origin.label
        self.tag: str | None = origin.tag
        self._origin = origin
        self._table = origin.request.table
        self._checksum_files: dict[str, bytes | None] = {}

    def fetch(self, platform: Platform) -> Artifact:
        one_file = self._origin.is_one_file
        # Without `binary`, users run a file that has no archive's extension as it is, and so do we.
        may_be_archive = platform.binary is not None or (one_file and platform.name != "jvm")
        with local_errors():
            asset = self._origin.find("" if one_file else fill_release(platform.asset, self.tag))
            claims = [] if one_file else self._claims(asset, platform)
            stored = cache.obtain(asset, claims, may_be_archive=may_be_archive)
        is_the_binary = one_file and not stored.is_archive
        pattern = fill_release(platform.binary, self.tag) if platform.binary and not is_the_binary else None
        name, member = choose_program(stored, pattern, platform)
        checked_by = self._origin.checked_by(asset, stored.hashes["sha256"])
        return Artifact(
            platform=platform.name,
            asset=stored.name,
            sha256=stored.hashes["sha256"],
            root=stored.root,
            binary=stored.root / name,
            binary_sha256=member.sha256,
            verified_by=tuple(dict.fromkeys([*checked_by, *(claim.by for claim in claims)])),
        )

    def check_also(self) -> Check | None:
        """Whether the further assets that the suite names exist; None if it names none."""
        if not self._table.also or self._origin.is_one_file:
            return None
        patterns = [fill_release(pattern, self.tag) for pattern in self._table.also]
        try:
            with local_errors():
                missing = [pattern for pattern in patterns if not self._origin.has(pattern)]
        except SuiteError:
            raise
        except SmokeError as error:
            return Check.from_error(error, "also")
        if missing:
            message = f"{self._origin.title} has no asset {some(missing, 12)}"
            return Check("also", "fail", message, "Publish what is missing, or take it out of `also`.")
        return Check("also", "pass", f"found {some(patterns)}")

    def asset_names(self) -> list[str] | None:
        """Every shipped file; None where the source cannot list them."""
        with local_errors():
            return self._origin.names()

    def support_files(self) -> set[str]:
        """Those of `asset_names` that are checksum files or match `also`."""
        if self._origin.is_one_file:
            return set()
        names = set(self.asset_names() or ())
        patterns = [fill_release(pattern, self.tag) for pattern in self._table.also]
        found = {name for pattern in patterns for name in matching(pattern, names)}
        if self._table.checksums:
            for pattern in {self._checksum_name(name) for name in names}:
                found.update(matching(pattern, names) if is_glob(pattern) else names & {pattern})
        return found

    def _claims(self, asset: Asset, platform: Platform) -> list[Claim]:
        claims = [*self._published_claims(asset.name), *asset.claims]
        if platform.sha256:
            hint = f"If these are the bytes you mean to test, update `sha256` in [platforms.{platform.name}]."
            claims.append(Claim("the suite's sha256", "sha256", platform.sha256.lower(), hint))
        if not claims and self._origin.needs_verifying and self._table.checksums is not False:
            raise SuiteError(
                f"nothing verifies {asset.name} from {self._origin.title}",
                "Name the release's checksum file in `checksums`, pin the file with `sha256`, "
                "or accept it unverified with `checksums = false`.",
            )
        return claims

    def _published_claims(self, asset: str) -> list[Claim]:
        if not self._table.checksums:
            return []
        file = self._checksum_name(asset)
        if file not in self._checksum_files:
            self._checksum_files[file] = self._origin.read(file)
        content = self._checksum_files[file]
        if content is not None:
            return claims_in(file, content, asset)
        if self._origin.checksums_may_be_absent:
            return []
        present = self._origin.names()
        raise BrokenRelease(
            "checksum",
            f"{self._origin.title} has no checksum file {file}"
            + (f"\n  It has: {some(present, 12)}" if present else ""),
            "Publish it, or correct `checksums`.",
        )

    def _checksum_name(self, asset: str) -> str:
        template = fill_release(self._table.checksums or "", self.tag)
        return fill(template, {"asset": asset}).removeprefix("./")
