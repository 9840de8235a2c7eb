"""An audit of a jar, of a jar and its image, or of a suite's native files. It runs none of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from harness.errors import NoVerdict
from harness.files import hash_file
from harness.graalvm.classpath import MAX_FILE, ClassPath, is_platform_class, open_class_path, project_of
from harness.graalvm.gap import Gap, advise, describe, entries_for, save_entries
from harness.graalvm.image import NativeImage, read_image
from harness.graalvm.metadata import BACKPORT, FIRST_MODERN_JAVA, MODERN_FILE, NativeBuild
from harness.graalvm.rules import find_gaps
from harness.result import ArtifactResult, Check, Result, Verdict, recorded_in, verdict_of
from harness.suite.load import Suite
from harness.suite.model import AuditTable, Waiver
from harness.text import count, decoded, some
from harness.versions import in_releases

_GENERATED = ("$$", "$Proxy", "[]", "/", ".Target_")  # in the names of classes that a build makes
_VERSION = re.compile(r"(?a)([ -~]{0,40}?)(\d+\.\d+\.\d+|20\d{6})([ -~]{0,20})")
# Each system's job may build the jar again from the same source, and then these lines differ.
_OF_ONE_BUILD = re.compile(r"(?i)^\s*#|\d:\d\d|time|date|host|user|built|\bos\b|java|jdk")
_Image = tuple[ArtifactResult, Path | None]


class Settings(NamedTuple):
    metadata: Sequence[Path] = ()
    packages: Sequence[str] = ()
    java: int | None = None  # the JDK that GraalVM is for, where no image says
    save: Path | None = None


class _Audited(NamedTuple):
    record: ArtifactResult
    gaps: list[Gap] | None = None  # None if there is no verdict
    form: int = 0  # of its entries
    notes: Sequence[Check] = ()


def audit_files(class_path: Sequence[Path], binary: Path | None, settings: Settings) -> Result:
    subject = binary or class_path[0]
    result = Result.begin("audit", subject.resolve().name, "", str(class_path[0]))
    checks: list[Check] = []
    with recorded_in(checks, "audit"), open_class_path(class_path, settings.packages) as path:
        record = ArtifactResult(platform="native" if binary else "jvm", asset=result.suite, checks=())
        if subject.is_file():
            record = structs.replace(record, sha256=hash_file(subject), size=subject.stat().st_size)
        audited = _audit(record, path, binary, settings)
        records, checks[:] = _verdicts([audited], [])
        result = result.changed(artifacts=tuple(records))
        checks += _save([audited], settings.save)
    return result.plus(*checks)


def audit_release(
    suite: Suite, tag: str | None, jar: Path, images: Sequence[_Image], settings: Settings
) -> tuple[list[ArtifactResult], list[Check]]:
    """An entry for each native file, and a check for each cause. A file that is None could not be had."""
    table = suite.table.audit or AuditTable()
    audits = []
    with open_class_path([jar], settings.packages or table.packages) as path:
        for record, image in images:
            errors: list[Check] = []
            with recorded_in(errors, "audit"):
                audits.append(_audit(record, path, image, settings) if image else _Audited(record))
            if errors:
                audits.append(_Audited(record.plus(*errors)))
    waivers = [waiver for waiver in table.waive if in_releases(waiver.releases, tag)]
    records, checks = _verdicts(audits, waivers)
    if not settings.metadata:
        natives = [platform.name for platform in suite.platforms_of(tag) if platform.name != "jvm"]
        checks += _idle_waivers(waivers, audits, natives)
    return records, checks + _save(audits, settings.save)


def _audit(record: ArtifactResult, path: ClassPath, binary: Path | None, settings: Settings) -> _Audited:
    image = read_image(binary) if binary else None
    if binary and image and (difference := next(_differences(path, image), None)):
        hint = "Give the whole class path that this image was built from."
        raise NoVerdict(f"{path.name} and {binary.name} are of different builds: {difference}", hint)
    build = NativeBuild(path, image, settings.metadata, settings.java)
    gaps: list[Gap] = []
    left: list[Gap] = []
    for gap in find_gaps(build):
        if gap.owner in path.application or (image and gap.certain):
            gaps.append(gap)
        else:
            left.append(gap)
    facts: dict[str, Any] = {"missing": [_stored(gap, build) for gap in gaps]}
    facts["in_libraries"] = [_stored(gap, build) for gap in left]
    if image:
        facts["image"] = image.counts()
        seen = ", ".join(f"{number:,} {what}" for what, number in facts["image"].items())
    else:
        projects = some(sorted({project_of(name) or "the unnamed package" for name in path.application}), 3)
        classes = count(len(path.application), "class", "classes")
        seen = f"{classes} in {projects}, and {count(len(build.files_read), 'metadata file')}"
    record = structs.replace(record, facts=facts).plus(Check("read", "pass", seen))
    return _Audited(record, gaps, build.form, list(_notes(build, settings, gaps, left)))


def _stored(gap: Gap, build: NativeBuild) -> dict[str, Any]:
    places = entries_for([gap], build.form)
    entries = [{"file": file, "under": keys, "add": items} for (file, *keys), items in places.items()]
    return {key: getattr(gap, key) for key in ("rule", "name", "certain", "chain")} | {"entries": entries}


def _notes(build: NativeBuild, settings: Settings, gaps: list[Gap], left: list[Gap]) -> Iterator[Check]:
    """What the verdict leaves out, or takes on trust."""
    if left:
        projects = some(sorted({project_of(gap.owner) for gap in left}), 4)
        message = f"{count(len(left), 'finding')} in {projects}: not judged, and listed by --json"
        yield Check("libraries", "skipped", message)
    if build.image and build.files_read:
        yield Check("metadata", "skipped", "--metadata counts as if the image had been built with it")
    if build.strays and not settings.metadata:
        message = f"counted, though GraalVM does not look there by itself: {some(build.strays, 2)}"
        hint = "Unless a flag of your build names them, move them under META-INF/native-image/."
        yield Check("metadata", "warn", message, hint)
    if build.java == BACKPORT and build.is_modern:
        message = f"{MODERN_FILE} is counted, though GraalVM for JDK 21 reads it only from 21.0.6 on"
        yield Check("metadata", "warn", message, "For an older build, use reflect-config.json.")
    if gaps and not build.image and build.unseen:
        message = f"{some(build.unseen, 2)} may add metadata, so only an audit of the image can be certain"
        yield Check("metadata", "skipped", message)
    if gaps and not build.image and not build.files_read:
        message = "the jar has none that this GraalVM reads; if it is kept elsewhere, give --metadata DIR"
        yield Check("metadata", "skipped", message)
        if not build.java:
            message = f"the entries are for JDK {FIRST_MODERN_JAVA} or later; else give --graalvm 21"
            yield Check("form", "skipped", message)


def _names(waiver: Waiver, gap: Gap) -> bool:
    return gap.name == waiver.missing or fnmatchcase(gap.name, waiver.missing)


def _verdicts(audits: list[_Audited], waivers: list[Waiver]) -> tuple[list[ArtifactResult], list[Check]]:
    """Each file's entry says how it came out. A cause is told once, for all the files that share it."""
    records, checks = [], []
    platforms: dict[Check, list[str]] = {}
    for audited in audits:
        record, found = audited.record, list(_checks_of(audited, waivers))
        for check in found:
            platforms.setdefault(check, []).append(record.platform)
        if rules := ", ".join(dict.fromkeys(check.check for check in found)):
            record = record.plus(Check("audit", verdict_of(found), f"see {rules}"))
        elif audited.gaps is not None:
            record = record.plus(Check("audit", "pass", "nothing was found missing"))
        records.append(record)
    for check in sorted(platforms, key=lambda check: ["fail", "known", "warn"].index(check.verdict)):
        where = f"\nIn {', '.join(platforms[check])}." if len(platforms[check]) < len(audits) else ""
        checks.append(structs.replace(check, message=check.message + where))
    return records, list(dict.fromkeys(chain(checks, *(audited.notes for audited in audits))))


def _checks_of(audited: _Audited, waivers: list[Waiver]) -> Iterator[Check]:
    groups: defaultdict[tuple[Verdict, str, str], list[Gap]] = defaultdict(list)
    waivers = [one for one in waivers if not one.platforms or audited.record.platform in one.platforms]
    for gap in audited.gaps or []:
        if reasons := [waiver.reason for waiver in waivers if _names(waiver, gap)]:
            groups["known", gap.told("cause"), reasons[0]].append(gap)
        else:
            groups["fail" if gap.certain else "warn", gap.told("cause"), ""].append(gap)
    for (verdict, _, reason), gaps in groups.items():
        if reason:
            yield Check(gaps[0].rule, verdict, some([gap.name for gap in gaps]), f"Waived: {reason}")
        else:
            yield Check(gaps[0].rule, verdict, describe(gaps), advise(gaps, audited.form))


def _idle_waivers(waivers: list[Waiver], audits: list[_Audited], natives: list[str]) -> Iterable[Check]:
    """A waiver is idle only if every file that it is for has been audited."""
    gaps = {audited.record.platform: audited.gaps for audited in audits if audited.gaps is not None}
    for waiver in waivers:
        names = [name for name in natives if name in (waiver.platforms or natives)]
        is_judged = names and all(name in gaps for name in names)
        if is_judged and not any(_names(waiver, gap) for name in names for gap in gaps[name]):
            hint = "If that is mended, take the waiver out or limit it with `releases`."
            yield Check("waiver", "error", f"the waiver for {waiver.missing} matches nothing", hint)


def _save(audits: list[_Audited], folder: Path | None) -> list[Check]:
    if folder is None:
        return []
    form = min((one.form for one in audits if one.gaps), default=0)  # a later GraalVM reads it too
    places = entries_for(chain.from_iterable(audited.gaps or [] for audited in audits), form)
    checks: list[Check] = []
    with recorded_in(checks, "saved"):
        folder.mkdir(parents=True, exist_ok=True)
        files = ", ".join(map(str, save_entries(folder, places)))
        entries = count(sum(map(len, places.values())), "entry", "entries")
        checks.append(Check("saved", "pass", f"{entries} in {files}" if files else "nothing to add"))
    return checks


def _differences(path: ClassPath, image: NativeImage) -> Iterator[str]:
    """What shows that they are of different builds, so that every verdict would be a guess."""
    if not path.application & image.classes:
        yield "the image holds none of the application's classes"
    own = {name for name in path.classes if not is_platform_class(name)}
    packages = {name.rpartition(".")[0] for name in own} - {""}
    for name in sorted(image.classes - own):
        if name.rpartition(".")[0] in packages and not any(mark in name for mark in _GENERATED):
            yield f"the image holds the class {name}, and the jar does not"
    for name in sorted(own & image.listed.keys()):
        for key in sorted(image.listed[name] - {member.key for member in path.classes[name].members}):
            yield f"in the image {name} has the member {key}, and in the jar it does not"
    for name, contents in image.resources.items():
        files = [file for file in path.files.get(name, []) if file.size < MAX_FILE]
        is_comparable = files and contents and not name.startswith("META-INF/")
        if is_comparable and not _same_text(files[0].read(), contents):
            yield f"the file {name} differs"
    yield from _other_versions(path, image)


def _same_text(content: bytes, others: list[memoryview]) -> bool:
    if b"\0" in content or content in map(bytes, others):
        return True
    return _lines(content) in map(_lines, others)


def _lines(text: bytes | memoryview) -> list[str]:
    return [line for line in decoded(bytes(text)).splitlines() if not _OF_ONE_BUILD.search(line)]


def _other_versions(path: ClassPath, image: NativeImage) -> Iterator[str]:
    """Two releases may differ in little but the version that they print."""
    names = [one for one in path.application & image.classes if one == path.main_class or "Version" in one]
    texts = {text for found in path.classes_named(names) for text in found.strings}
    versions = filter(None, map(_VERSION.fullmatch, sorted(texts)))
    for found in [version for version in versions if not image.holds_text(version[0])][:5]:
        before, version, after = (re.escape(part).encode() for part in found.groups())
        # A bare number is taken for another version only if just the last part differs, as the JDK has many.
        shape = re.sub(rb"\d" if before or after else rb"\d$", rb"\\d", version)
        length = re.escape(len(found[0]).to_bytes(4, "little"))
        for other in re.findall(length + b"(" + before + shape + after + b")", image.heap)[:5]:
            if not any(other in one.data for one in path.classes.values()):
                yield f"the jar says {found[0]!r} where the image says {other.decode()!r}"
