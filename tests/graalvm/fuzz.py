"""`python -m tests.graalvm.fuzz jar|heap|header ROUNDS [SEED]`: damaged input is read or refused.

Any other error is a traceback. A hang or a great allocation meets a limit of this process.
"""

import random
import resource
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from harness.errors import SmokeError
from harness.graalvm.classpath import open_class_path
from harness.graalvm.gap import advise, describe
from harness.graalvm.heap import Heap, UnknownLayout, heap_section
from harness.graalvm.image import read_heap
from harness.graalvm.metadata import NativeBuild
from harness.graalvm.rules import find_gaps
from tests.graalvm.auditing import PROGRAMS, contents_of, small_image, write_jar

EXTREMES = [b"\0", b"\1", b"\xff", b"\xff\xff", b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"\xff" * 4]


def damaged(data, places, chance):
    changed = bytearray(data)
    for at in places:
        elsewhere = chance.choice(places)
        new = chance.choice(
            [*EXTREMES, chance.randbytes(1), chance.randbytes(1), data[elsewhere : elsewhere + 4]]
        )
        changed[at : at + len(new)] = new
    return bytes(changed[: len(data)])


def anywhere(data, chance):
    return damaged(data, chance.choices(range(len(data)), k=chance.randint(1, 3)), chance)


def jar_reader(folder):
    programs = [contents_of(name) for name in ["watch", *PROGRAMS]]

    def read(chance):
        entries = dict(chance.choice(programs))
        name = chance.choice([name for name in entries if name.endswith(".class")])
        entries[name] = anywhere(entries[name], chance)
        jar = write_jar(folder / "app.jar", entries)
        if chance.random() < 0.2:
            jar.write_bytes(anywhere(jar.read_bytes(), chance))
        with open_class_path([jar]) as path:
            for gap in find_gaps(NativeBuild(path, None, [], None)):
                describe([gap])
                advise([gap], chance.choice([21, 25]))

    return read


def heap_reader(folder):
    """Most of a heap is never read, so the damage goes to the words and arrays that are."""
    data = heap_section(small_image())
    words, arrays = set(), []
    word, content = Heap.word, Heap.content

    def noting_word(heap, at):
        words.add(at)
        return word(heap, at)

    def noting_content(heap, array):
        arrays.append(range(array, array + len(content(heap, array))))
        return content(heap, array)

    with patch.object(Heap, "word", noting_word), patch.object(Heap, "content", noting_content):
        read_heap(data)
    targets = [sorted(at for at in words if 0 <= at < len(data)), *sorted(arrays, key=len)[-3:]]

    def read(chance):
        places = chance.choices(chance.choice(targets[:1] * 3 + targets), k=chance.choice([3, 100, 3000]))
        read_heap(damaged(data, places, chance))

    return read


def header_reader(folder):
    """An ELF file has its table of sections at the end."""
    data = small_image().read_bytes()
    headers = [*range(64), *range(len(data) - 2500, len(data))]

    def read(chance):
        (folder / "image").write_bytes(damaged(data, chance.choices(headers, k=40), chance))
        heap_section(folder / "image")

    return read


def main(kind, rounds, seed="0"):
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        read = {"jar": jar_reader, "heap": heap_reader, "header": header_reader}[kind](Path(folder))
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60 + int(rounds),) * 2)
        for number in range(int(rounds)):
            try:
                read(random.Random(f"{seed} {number}"))
                outcomes["read"] += 1
            except (SmokeError, UnknownLayout):
                outcomes["refused"] += 1
    print(dict(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
