"""Whether an image was built from a jar. Against another build's jar, every verdict would be a guess."""

import re
from collections.abc import Iterator

from harness.graalvm.classfile import is_platform_class
from harness.graalvm.classpath import MAX_FILE, ClassPath
from harness.graalvm.image import NativeImage
from harness.text import decoded

_GENERATED = ("$$", "$Proxy", "[]", "/", ".Target_")  # in the names of classes that a build makes
_VERSION = re.compile(r"(?a)([ -~]{0,40}?)(\d+\.\d+\.\d+|20\d{6})([ -~]{0,20})")
# Each system's job may build the jar again from the same source, and then these lines differ.
_OF_ONE_BUILD = re.compile(r"(?i)^\s*#|\d:\d\d|time|date|host|user|built|\bos\b|java|jdk")


def differences(path: ClassPath, image: NativeImage) -> Iterator[str]:
    """What shows that they are of different builds, the plainest first."""
    if not path.application & image.classes:
        yield "the image holds none of the application's classes"
    own = {name for name in path.classes if not is_platform_class(name)}
    packages = {name.rpartition(".")[0] for name in own} - {""}
    for name in sorted(image.classes - own):
        if name.rpartition(".")[0] in packages and not any(mark in name for mark in _GENERATED):
            yield f"the image holds the class {name}, and the jar does not"
    for name in sorted(own & image.listed.keys()):
        found = path.classes[name]
        for key in sorted(image.listed[name] - {member.key for member in found.fields + found.methods}):
            yield f"in the image {name} has the member {key}, and in the jar it does not"
    for name, contents in image.resources.items():
        files = [file for file in path.files.get(name, []) if file.size < MAX_FILE]
        is_comparable = files and contents and not name.startswith("META-INF/")
        if is_comparable and not _same_text(files[0].read(), contents):
            yield f"the file {name} differs"
    yield from _other_versions(path, image)


def _same_text(content: bytes, others: list[memoryview]) -> bool:
    def lines(text: bytes) -> list[str]:
        return [line for line in decoded(text).splitlines() if not _OF_ONE_BUILD.search(line)]

    if b"\0" in content or any(content == bytes(other) for other in others):
        return True
    return any(lines(content) == lines(bytes(other)) for other in others)


def _other_versions(path: ClassPath, image: NativeImage) -> Iterator[str]:
    """Two releases may differ in little but the version that they print."""
    texts = set()
    for name in path.application & image.classes:
        if name == path.main_class or "Version" in name:
            texts.update(path.classes[name].strings)
    versions = filter(None, map(_VERSION.fullmatch, sorted(texts)))
    absent = [found for found in versions if not image.holds_text(found[0])]
    for found in absent[:5]:
        before, version, after = (re.escape(part).encode() for part in found.groups())
        # A bare number is taken for another version only if just the last part differs, as the JDK has many.
        shape = re.sub(rb"\d" if before or after else rb"\d$", rb"\\d", version)
        length = re.escape(len(found[0]).to_bytes(4, "little"))
        for other in re.findall(length + b"(" + before + shape + after + b")", image.heap)[:5]:
            if not any(other in one.data for one in path.classes.values()):
                yield f"the jar says {found[0]!r} where the image says {other.decode()!r}"
