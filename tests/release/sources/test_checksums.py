import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import BrokenRelease
from harness.release.sources.checksums import MAX_CHECKSUM_FILE_BYTES, hashes_in
from tests.release.sources.helpers import PROGRAM, broken, fetch, sha256, write

HASH, OTHER = sha256(PROGRAM), sha256(b"other")
FORMS = [
    "{hash}  {name}",
    "{hash} *{name}",
    "{hash} {name}",
    "{hash}\t{name}",
    "{hash}  ./{name}",
    "{hash}  dist/{name}",
    "{hash} *D:\\a\\{name}",
    "SHA256 ({name}) = {hash}",
    "SHA2-256({name})= {hash}",
]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16"]
seeded = settings(derandomize=True, max_examples=120, deadline=None, database=None)


def stated(content, asset="tool"):
    content = content.encode() if isinstance(content, str) else content
    return [expected.value for expected in hashes_in("SUMS", content, asset)]


@seeded
@given(
    names=st.lists(st.text("abT01._+é漢", min_size=1, max_size=12), min_size=1, max_size=6, unique=True),
    form=st.sampled_from(FORMS),
    encoding=st.sampled_from(ENCODINGS),
    newline=st.sampled_from(["\n", "\r\n"]),
    case=st.sampled_from([str.lower, str.upper]),
)
def test_every_name_gets_its_own_hash_and_no_other(names, form, encoding, newline, case):
    lines = [form.format(hash=case(sha256(name.encode())), name=name) for name in names]
    content = newline.join(["# made by the build", *lines, ""]).encode(encoding)
    for name in names:
        assert stated(content, name) == [sha256(name.encode())]
    with broken("checksum", "not listed"):
        stated(content, names[0] + "x")


@seeded
@given(st.binary(max_size=200))
def test_noise_is_refused_and_never_read_as_a_hash(noise):
    with pytest.raises(BrokenRelease):
        stated(noise)


@pytest.mark.parametrize("encoding", [*ENCODINGS, "utf-16-le"])
@pytest.mark.parametrize("line", [HASH.upper(), f"{HASH}  -", f"SHA2-256(stdin)= {HASH}", f"{HASH} *tool"])
def test_a_file_for_one_asset(line, encoding):
    assert stated(f"{line}\r\n".encode(encoding)) == [HASH]


@pytest.mark.parametrize("padding", ["", " "])
def test_latin_1_harms_no_other_line(padding):
    content = f"# © Jörg{padding}\n{HASH}  tool\n{OTHER}  café\n".encode("latin-1")
    assert stated(content) == [HASH]


def test_an_escaped_windows_path():
    assert stated(f"\\{HASH} *D:\\\\a\\\\tool\n") == [HASH]


def test_a_repeated_line_is_fine_and_the_exact_name_wins():
    assert stated(f"{HASH}  tool\n{HASH}  ./tool\n{OTHER}  debug/tool\n") == [HASH]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not listed.*\n.*no SHA-256"),
        ("<html>Not Found</html>", "not listed.*\n.*no SHA-256"),
        (f"{HASH[:32]}  tool", "not listed.*\n.*no SHA-256"),
        (f"{HASH}0  tool", "not listed.*\n.*no SHA-256"),
        (f"{HASH}  my-tool\n{HASH}  tool.sig", "not listed.*\n.*my-tool, tool.sig"),
        (f"{HASH}\n{OTHER}  other", "not listed"),
        (f"{HASH}  tool\n{OTHER}  tool", "conflicting"),
        (f"{HASH}  a/tool\n{OTHER}  b/tool", "conflicting"),
    ],
)
def test_a_file_that_does_not_vouch_for_the_asset(content, message):
    with broken("checksum", message):
        stated(content)


def test_a_huge_file_is_refused():
    with broken("checksum", "larger than"):
        stated(f"{HASH}  tool".ljust(MAX_CHECKSUM_FILE_BYTES + 1, "\n"))


def test_sha512_is_checked_beside_sha256():
    def publish(data):
        sums = f"{HASH}  tool\nSHA512 (tool) = {hashlib.sha512(data).hexdigest()}\n"
        return write("dist", {"tool": PROGRAM, "SUMS": sums.encode()})

    assert fetch(publish(PROGRAM), checksums="SUMS").verified_by == ("SUMS",)
    with broken("checksum", "sha512"):
        fetch(publish(b"other"), checksums="SUMS")
