"""Reads a tool's `--help`: its subcommands, its options, and the values that it lists for them.

One reader serves every layout. An option's entry is a line that starts with a dash, with the deeper lines
below it. A wrong guess at an option costs one run, which the tool refuses.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from harness.text import without_colour

MAX_HELP = 1_000_000  # characters
MADE_UP_PATH = "./made-up-name"
_MAX_ENTRY = 4_000
_DEEPEST_SUBCOMMAND = 8  # a line that is indented further is the rest of a description

_NAME = re.compile(r"(?<![^ ,|/(])(?:--?(?:\[no-?\])?[A-Za-z0-9][\w.-]*(?<!\.)|-[.?](?=,))")
_BEFORE_TEXT = re.compile(r"(?<! )  +(?! |-\S)")
_BEFORE_SENTENCE = re.compile(r"--[\w.-]{20,}+(?: <[\w-]+>)?(?= [A-Z][a-z]+ \S)")
_BRACKETED = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}")
_IN_BRACKETS = re.compile(r"\[ ?(-(?:[^\[\]]|\[[^\[\]]*+\])*+)\]")
_WORD = r"[A-Za-z0-9][\w.+-]{0,79}(?<!\.)"
_QUOTED_WORD = rf"""[`'"]?({_WORD})[`'"]?"""
_LIST_ITEM = re.compile(
    rf"{_QUOTED_WORD}(?:(\s?[,|]\s?(?:or |and )?| or |/(?=\w+[/)\]]))|(?=[\])}};]|\.?$|\. | [(\[]))"
)
_ANNOUNCED = re.compile(
    r"(?i)\b(?:(?:possible|valid|allowed|accepted|supported|available) \w+"
    r"(?: for this \w+)?(?: are| is| include)?:?"
    r"|(?:choices|options|values|formats)(?: are)?:|one of:?|e\.g\.(?= \w+, ))"
)
_BULLET = re.compile(rf"(?:[-*•] |=){_QUOTED_WORD}(?::| +- |$)|({_WORD}): ")
_PATHS = ("file", "filename", "path", "dir", "directory", "folder")
_ELSEWHERE = {"url", "uri", "host", "port", "socket", "address", "endpoint", "proxy"}


class Option(NamedTuple):
    names: tuple[str, ...]  # the main one first
    takes: Literal["nothing", "a value", "maybe a value"]
    values: tuple[str, ...]
    joined: bool  # as --name=value
    text: str
    guess: str | None = None  # a harmless value, where it needs one and none is listed

    def words(self, value: str | None) -> tuple[str, ...]:
        """How to write it in a command."""
        if value is None:
            return (self.names[0],)
        return (f"{self.names[0]}={value}",) if self.joined else (self.names[0], value)


class _Entry(NamedTuple):
    head: str  # the names and the placeholder of the value
    lines: list[str]


def subcommands_in(help_text: str) -> list[str]:
    """Without aliases, and without `help`, which is no work of the tool's and has no help of its own."""
    lines = _lines_of(help_text)
    words = " ".join(lines).split()
    names = []
    for word, following in pairwise(words):
        if word.startswith("{") and word.endswith("}") and following == "...":  # argparse's usage
            names += word[1:-1].split(",")
    usage = next((index + 1 for index, word in enumerate(words) if word.lower() == "usage:"), 0)
    program = words[usage : usage + 1]
    for entry in _listed_commands(lines):
        head = entry.partition("  ")[0]
        name, *rest = head.split()
        if [name] == program and rest:  # yargs repeats the tool's name
            name, *rest = rest
        if head == entry and entry.count(", ") >= max(len(rest), 2):  # nothing but names, as npm lists them
            names += entry.replace(",", " ").split()
        elif name.endswith((",", ":")) or not (rest and rest[0][0].islower()):  # or it is prose
            names.append(name.partition("|")[0].rstrip(",:*"))
    names = [name for name in dict.fromkeys(names) if re.fullmatch(r"[\w:-]+", name)]
    return [name for name in names if name[0].islower() and name != "help"]


def _listed_commands(lines: list[str]) -> Iterator[str]:
    """The first line of each entry under a heading such as "Available Commands:"."""
    heading_indent = entry_indent = None
    for line in filter(str.strip, lines):
        content, indent = line.strip(), _indent(line)
        if heading_indent is not None and indent > heading_indent:
            if content.isupper() or content[0] in "<{":  # argparse has a placeholder above the names
                continue
            entry_indent = entry_indent or indent
            if indent == entry_indent <= _DEEPEST_SUBCOMMAND:
                yield content
        elif indent <= 2 and _heads_commands(content):
            heading_indent, entry_indent = indent, None
        elif indent or not content[0].islower() or content.endswith(":"):  # git titles groups in lower case
            heading_indent = None


def _heads_commands(line: str) -> bool:
    if line.partition("  ")[0].strip("<>:").lower() in ("command", "subcommand"):
        return True
    is_heading = line.endswith((":", "╮")) or line.isupper() or len(line.split()) == 1
    is_of_another_list = line.startswith("-") or _nouns(line) & {"example", "option", "flag"}
    return is_heading and "commands" in line.lower() and not is_of_another_list


def read_options(help_text: str) -> list[Option]:
    lines = _lines_of(help_text)
    options: dict[str, Option] = {}
    for entry in _entries_by_colons(lines) or _entries(lines):
        for option in _options_of(entry):
            name = option.names[0]
            if first := options.get(name):  # either text may be the one that warns of what it does
                values = tuple(dict.fromkeys(first.values + option.values)) if first.joined else first.values
                option = first._replace(text=f"{first.text} {option.text}"[:_MAX_ENTRY], values=values)
            options[name] = option
    listed = {name for option in options.values() for name in option.names}
    for entry in _entries_in_brackets(lines):
        for option in _options_of(entry):
            if listed.isdisjoint(option.names):
                options[option.names[0]] = option
                listed.update(option.names)
    return list(options.values())


def _entries_in_brackets(lines: list[str]) -> Iterator[_Entry]:
    """As in `[-v | --version] [--depth <n>]`: in a usage text, or on a line that holds nothing else."""
    is_usage = False
    for line in lines:
        content = line.strip()[:_MAX_ENTRY]
        is_usage = content.lower().startswith(("usage", "or:", "synopsis")) or (is_usage and bool(content))
        for group in _IN_BRACKETS.findall(content) if is_usage or content.startswith("[-") else ():
            if group[1:].isalpha() and len(group) > 2 and "[--" in content:  # [-abc] is three switches
                yield from (_Entry(f"-{letter}", []) for letter in group[1:])
                continue
            spellings = [part.strip() for part in re.split(r"\|(?= ?-)", group)]
            long_ones = [part for part in spellings if part.startswith("--")]
            if len(long_ones) == 1 and len(spellings) == 2:  # two names of one option
                long_ones = [", ".join([spellings[0].split()[0], spellings[1]])]
            yield from (_Entry(head, []) for head in long_ones or spellings if _NAME.match(head))


def _lines_of(help_text: str) -> list[str]:
    text = without_colour(help_text[:MAX_HELP]).replace("\r\n", "\n").expandtabs().replace("│", " ")
    # A manual page overstrikes for bold, and bpaf breaks a long entry after its equals sign.
    return re.sub(r".\x08|(?<==)\n *(?=<)", "", text).split("\n")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _nouns(text: str) -> set[str]:
    """Its words in lower case, each also without a final s."""
    words = "".join(letter if letter.isalpha() else " " for letter in text.lower()).split()
    return {*words, *(word.removesuffix("s") for word in words)}


def _entries_by_colons(lines: list[str]) -> list[_Entry]:
    """args4j wraps the names as well as the text, on either side of a column of colons."""
    columns = [line.find(" : ") for line in lines if line.startswith(" -")]
    column = max(set(columns), key=columns.count, default=-1)
    entries: list[_Entry] = []
    gap = ""
    for line in lines if column > 0 else ():
        left, middle, right = line[1:column], line[column : column + 3], line[column + 3 :].strip()
        if left.startswith("-") and middle == " : ":
            entries.append(_Entry(left.strip(), [right]))
        elif entries and line.startswith(" ") and not middle.strip():
            head, text = entries.pop()
            text.append(right)
            entries.append(_Entry(f"{head}{gap}{left.strip()}".strip()[:_MAX_ENTRY], text))
        gap = " " * (len(left.rstrip()) < column - 1)  # a full column was cut in the middle of a word
    return entries


def _entries(lines: list[str]) -> list[_Entry]:
    entries: list[_Entry] = []
    is_open = False
    entry_indent = text_indent = 0
    for line in filter(str.strip, lines):
        content, indent = line.strip(), _indent(line)
        if not (is_open and indent >= text_indent) and (head := _head_of(content)):
            text = content[len(head) :].strip()
            entries.append(_Entry(head, [text] if text else []))
            is_open, entry_indent = True, indent
            # Where there is a short name, a long one is four columns further in.
            text_indent = len(line.rstrip()) - len(text) if text else indent + 5
        elif is_open and indent > entry_indent:
            entries[-1].lines.append(content)
            text_indent = min(text_indent, indent)
        else:
            is_open = False
    return entries


def _head_of(line: str) -> str | None:
    """The start of a line up to its text, unless it is prose that happens to begin with an option."""
    if not _NAME.match(line):
        return None
    head = _BEFORE_TEXT.split(line[:_MAX_ENTRY], maxsplit=1)[0]
    if overlong := _BEFORE_SENTENCE.match(head):  # it fills its column, so one space is all that follows
        head = overlong[0]
    rest = _NAME.sub("", head)
    for _ in range(3):  # as deep as [=<a>[,<a>...]]
        rest = _BRACKETED.sub("X", rest)
    words = {word.rstrip(",") for word in rest.split() if word[0].isalpha() and not word.isupper()}
    ends_a_sentence = rest.endswith(".") and not rest.endswith("..")
    return None if len(words) > 1 or ends_a_sentence or not set("[]`").isdisjoint(rest) else head


def _options_of(entry: _Entry) -> Iterator[Option]:
    text = " ".join(" ".join(entry.lines).split())[:_MAX_ENTRY]
    names = _NAME.findall(entry.head)
    placeholder = _NAME.split(entry.head)[-1].lstrip(")").strip(" ,")  # args4j has aliases in parentheses
    if placeholder in ("", "..."):
        # Naming a switch that is on already changes nothing.
        turned_off = ("false",) if _default_in(text) == "true" else ()
        for side in _switches(entry.head, names):
            yield Option(_main_first(side), "nothing", turned_off, True, text)
        return
    spellings = _main_first(names)
    values = _values_in_placeholder(placeholder)
    # The user chooses such a value, whatever the text gives as examples.
    is_free = placeholder.startswith(":") or _ends_in(placeholder, *_PATHS, "glob", "command", "url", "host")
    if not values and not is_free:
        values = _values_in_text(entry.lines, text)
    is_bracketed = placeholder.startswith("[") and placeholder.rstrip(".").endswith("]")
    is_optional = "[=" in placeholder or (is_bracketed and "|" not in placeholder)
    # With a space, an option that takes any number of values would swallow the files after it.
    is_greedy = is_optional or "..." in placeholder
    joined = placeholder.startswith(("=", "[=")) or (is_greedy and spellings[0].startswith("--"))
    guess = None if values or is_optional else _guess(spellings[0], placeholder, text)
    takes: Literal["a value", "maybe a value"] = "maybe a value" if is_optional else "a value"
    yield Option(spellings, takes, tuple(dict.fromkeys(values)), joined, text, guess)


def _guess(name: str, placeholder: str, text: str) -> str | None:
    """A path inside the copy, or else the default. Any other word might be a host, a command or a process."""
    if _nouns(f"{name} {placeholder} {text}") & _ELSEWHERE:
        return None
    if any(_ends_in(word, *_PATHS, "config") for word in (name, placeholder)):
        return MADE_UP_PATH
    return _default_in(text)


def _ends_in(word: str, *nouns: str) -> bool:
    return word.lower().rstrip("s>].").endswith(nouns)


def _default_in(text: str) -> str | None:
    default = re.search(rf"[(\[]default:? {_QUOTED_WORD}[)\]]", text)
    return default[1] if default else None


def _switches(head: str, names: list[str]) -> list[list[str]]:
    """One entry may hold a switch and its opposite: `--a / --b`, `--[no-]a` or `--a, --no-a`."""
    if " / " in head:
        return list(filter(None, map(_NAME.findall, head.split(" / "))))
    negative = [name.replace("[", "").replace("]", "") for name in names if "[" in name]
    negative += [name for name in names if name.startswith("--no-") and f"--{name[5:]}" in names]
    positive = [name.replace("[no-]", "").replace("[no]", "") for name in names if name not in negative]
    return [side for side in (positive, negative) if side]


def _main_first(names: list[str]) -> tuple[str, ...]:
    """The main one is the first long one."""
    return tuple(sorted(dict.fromkeys(names), key=lambda name: (not name.startswith("--"), len(name) == 2)))


def _values_in_placeholder(placeholder: str) -> list[str]:
    if placeholder.strip("[=<>]").lower() in ("bool", "boolean"):
        return ["true", "false"]
    found = re.search(r"(?<=\{)[^{}]*(?=\})|(?<![^\[\]<>=()])[^\[\]<>=()|]*\|[^\]>)]*", placeholder)
    return re.findall(_WORD, found[0]) if found else []


def _values_in_text(lines: list[str], text: str) -> list[str]:
    bullets = [found for line in lines if (found := _BULLET.match(line))]
    if llvm_values := [found[1] for found in bullets if found[0].startswith("=")]:
        return llvm_values
    for announced in _ANNOUNCED.finditer(text):
        rest = text[announced.end() :].strip()
        values = _list_at(re.sub(r" ?\([^()]*\)", "", rest))
        if len(values) >= (1 if announced[0].endswith(":") else 2):
            return values
        if _BULLET.match(rest):
            return [found[1] or found[2] for found in bullets if found[0] in rest]
    # A bare list, as in "Output format (text, json)" or "Output format: text|json".
    for opening in re.finditer(r"^|: |[(\[]", text):
        if not text[: opening.start()].endswith(("default", "env", "alias", "aliases")):
            values = _list_at(text[opening.end() :].replace(" (default)", ""))
            if len(values) > 1:
                return values
    return []


def _list_at(text: str) -> list[str]:
    """The single words, set apart by commas or bars, with which the text begins."""
    text = text.lstrip("[({ ")
    values = []
    position = 0
    while item := _LIST_ITEM.match(text, position):
        values.append(item[1])
        position = item.end()
        if not item[2]:
            break
    return values
