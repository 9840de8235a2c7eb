"""A tool's `--help` to its options, and the values that it lists for them.

One reader serves every layout: an entry is a line that starts with a dash, with the deeper lines below it.
A wrong guess costs one run, which the tool refuses.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

MAX_HELP = 1_000_000  # characters
_MAX_HEAD = 4_000
_MAX_TEXT = 4_000

_STYLING = re.compile(r"\x1b\[[0-9;]*m|.\x08")
_NAME = r"(?:--?(?:\[no-?\])?[A-Za-z0-9][\w.-]*(?<!\.)|-[.?](?=,))"
_BRACKETED = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}")
_WORD = r"[A-Za-z0-9][\w.+-]{0,79}(?<!\.)"
_QUOTED_WORD = rf"""[`'"]?({_WORD})[`'"]?"""
_COMMA = r"\s?[,|]\s?(?:or |and )?| or "
_ANNOUNCED = re.compile(
    r"(?i)\b(?:(?:possible|valid|allowed|accepted|supported|available) \w+"
    r"(?: for this \w+)?(?: are| is| include)?:?"
    r"|(?:choices|options|values|formats)(?: are)?:|one of:?)"
)
# The placeholder of a value that is the user's to choose, whatever the text gives as examples.
_FREE_VALUE = re.compile(r"(?i)^:|(?:file|path|dir|directory|glob|command|url|host)s?\b")
_OF_A_PATH = re.compile(r"(?i)(?:file|filename|path|dir|directory|folder|config)s?(?![\w-])")
_MAY_BE_ELSEWHERE = re.compile(r"(?i)(?<![a-z])(?:ur[li]|host|port|socket|address|endpoint|proxy)s?(?![a-z])")
_DEFAULT = re.compile(rf"[(\[]default:? {_QUOTED_WORD}[)\]]")
_BULLET = re.compile(rf"(?m)^(?:[-*•] {_QUOTED_WORD}(?::| +- | *$)|({_WORD}): )")


class Option(NamedTuple):
    names: tuple[str, ...]  # the longest first
    takes: Literal["nothing", "a value", "maybe a value"]
    values: tuple[str, ...]
    joined: bool  # as --name=value
    text: str
    guess: str | None = None  # a harmless value, where it needs one and none is listed

    def words(self, value: str | None) -> tuple[str, ...]:
        """How to write it in a command."""
        if value is None:
            return (self.names[0],)
        if self.joined:
            return (f"{self.names[0]}={value}",)
        return (self.names[0], value)


class _Entry(NamedTuple):
    head: str  # the names and the placeholder of the value
    lines: list[str]


def read_options(help_text: str) -> list[Option]:
    text = _STYLING.sub("", help_text[:MAX_HELP]).expandtabs().replace("│", " ")
    text = re.sub(r"=\n *(?=<)", "=", text.replace("\r\n", "\n"))  # bpaf breaks a long entry there
    options: dict[str, Option] = {}
    for entry in _entries(_without_colon_column(text.split("\n"))):
        for option in _options_of(entry):
            name = option.names[0]
            if name in options:  # either text may be the one that warns of what it does
                option = options[name]._replace(text=f"{options[name].text} {option.text}"[:_MAX_TEXT])
            options[name] = option
    return list(options.values())


def _without_colon_column(lines: list[str]) -> list[str]:
    """args4j wraps the names as well as the text, on either side of a column of colons."""
    columns = Counter(line.find(" : ") for line in lines if line.startswith(" -"))
    if not columns or (column := columns.most_common(1)[0][0]) < 0:
        return lines
    result: list[str] = []
    entries: list[_Entry] = []
    gap = ""
    for line in lines:
        left, middle, right = line[1:column], line[column : column + 3], line[column + 3 :]
        if left.startswith("-") and middle == " : ":
            entries.append(_Entry(left.strip(), [right]))
        elif entries and line.startswith(" ") and not middle.strip():
            head, text = entries.pop()
            text.append(right)
            entries.append(_Entry(f"{head}{gap}{left.strip()}".strip()[:_MAX_HEAD], text))
        gap = " " * (len(left.rstrip()) < column - 1)  # a full column was cut in the middle of a word
    for head, text in entries:
        result += [head, *(f"        {line}" for line in text)]
    return result


def _entries(lines: list[str]) -> Iterator[_Entry]:
    entry = None
    entry_indent = text_indent = 0
    for line in lines:
        content = line.strip()
        indent = len(line) - len(line.lstrip())
        is_in_text = entry is not None and indent >= text_indent
        if not is_in_text and (head := _head_of(content)):
            if entry:
                yield entry
            text = content[len(head) :].strip()
            entry, entry_indent = _Entry(head, [text] if text else []), indent
            # Where there is a short name, a long one is four columns further in.
            text_indent = len(line.rstrip()) - len(text) if text else indent + 5
        elif entry and content and indent <= entry_indent:
            yield entry
            entry = None
        elif entry and content:
            entry.lines.append(content)
            text_indent = min(text_indent, indent)
    if entry:
        yield entry


def _head_of(line: str) -> str | None:
    """The start of a line up to its text, unless it is prose that happens to begin with an option."""
    if not re.match(_NAME, line):
        return None
    head = re.split(r"(?<! )  +(?! |-\S)", line[:_MAX_HEAD], maxsplit=1)[0]
    rest = re.sub(rf"(?<![\w-]){_NAME}", "", _without_brackets(head))
    if re.search(r"[\[\]`]|(?<!\.)\.$", rest) or len(set(re.findall(r"(?<= )[A-Z]?[a-z]+\b", rest))) > 1:
        return None
    return head


def _without_brackets(head: str) -> str:
    head = head.replace("[no-]", "no-")
    for _ in range(3):  # as deep as [=<a>[,<a>...]]
        head = _BRACKETED.sub("X", head)
    return head


def _options_of(entry: _Entry) -> Iterator[Option]:
    lines = "\n".join(entry.lines)[:_MAX_TEXT]
    text = " ".join(lines.split())
    head = re.sub(r"\((-[^()]*)\)", r"\1", entry.head)  # args4j's aliases
    name_pattern = rf"(?:^|(?<=[ ,|/])){_NAME}"
    names = re.findall(name_pattern, head)
    placeholder = re.split(name_pattern, head)[-1].strip(" ,")
    if placeholder in ("", "..."):
        for spellings in _switches(head, names):
            # Naming a switch that is on already changes nothing.
            turned_off = ("false",) if re.search(r"\(default:? true\)", text) else ()
            yield Option(spellings, "nothing", turned_off, True, text)
        return
    values = _values_in_placeholder(placeholder)
    if not values and not _FREE_VALUE.search(placeholder):
        values = _values_in_text(lines, text)
    is_optional = "[=" in placeholder or bool(re.fullmatch(r"\[(?:\{.*\}|[^|]*)\](?:\.\.\.)?", placeholder))
    longest = _longest_first(names)
    # With a space, an option that takes any number of values would swallow the files after it.
    is_greedy = is_optional or "..." in placeholder
    joined = placeholder.startswith(("=", "[=")) or (is_greedy and longest[0].startswith("--"))
    takes: Literal["a value", "maybe a value"] = "maybe a value" if is_optional else "a value"
    guess = None
    if not values and not is_optional:
        guess = _guess(f"{longest[0]} {placeholder}", text)
    yield Option(longest, takes, tuple(dict.fromkeys(values)), joined, text, guess)


def _guess(head: str, text: str) -> str | None:
    """A path inside the copy, or else the default. Any other word might be a host, a command or a process."""
    if _MAY_BE_ELSEWHERE.search(f"{head} {text}"):
        return None
    if _OF_A_PATH.search(head):
        return "./made-up-name"
    default = _DEFAULT.search(text)
    return default[1] if default else None


def _switches(head: str, names: list[str]) -> list[tuple[str, ...]]:
    """One entry may hold a switch and its opposite: `--a / --b`, `--[no-]a` or `--a, --no-a`."""
    if " / " in head:
        sides = [re.findall(_NAME, side) for side in head.split(" / ")]
    else:
        positive = [re.sub(r"\[no-?\]", "", name) for name in names]
        negative = [re.sub(r"[\[\]]", "", name) for name in names if "[" in name]
        negative += [name for name in names if name.startswith("--no-") and f"--{name[5:]}" in names]
        sides = [[name for name in positive if name not in negative], negative]
    return [_longest_first(side) for side in sides if side]


def _longest_first(names: list[str]) -> tuple[str, ...]:
    """Among the long names, the first is the main one."""
    return tuple(sorted(dict.fromkeys(names), key=lambda name: (not name.startswith("--"), len(name) == 2)))


def _values_in_placeholder(placeholder: str) -> list[str]:
    if re.fullmatch(r"(?i)[\[=<]*bool(?:ean)?[>\]]*", placeholder):
        return ["true", "false"]
    if found := re.search(r"\{([^{}]*)\}", placeholder) or re.search(r"([^\[\]<>=()]*\|.*)", placeholder):
        return re.findall(_WORD, re.split(r"[\]>)]", found[1])[0])
    return []


def _values_in_text(lines: str, text: str) -> list[str]:
    if one_a_line := re.findall(rf"(?m)^=({_WORD}) +- ", lines):  # LLVM's
        return one_a_line
    for announced in _ANNOUNCED.finditer(text):
        rest = text[announced.end() :].strip()
        at_least = 1 if announced[0].endswith(":") else 2
        if values := _list_at(re.sub(r" ?\([^()]*\)", "", rest), at_least):
            return values
        if _BULLET.match(rest):
            return [dashed or plain for dashed, plain in _BULLET.findall(lines) if (dashed or plain) in rest]
    # A bare list, as in "Output format (text, json)" or "Output format: text|json".
    for opening in re.finditer(r"^|: |[(\[]", text):
        if not text[: opening.start()].endswith(("default", "env", "alias", "aliases")):
            rest = re.sub(r" ?\(default\)", "", text[opening.end() :])
            if values := _list_at(rest, at_least=2):
                return values
    if slashed := re.search(r"(?:^|: )(\w+(?:/\w+){2,})(?![^\s,])", text):
        return slashed[1].split("/")
    return []


def _list_at(text: str, at_least: int) -> list[str]:
    """The single words, set apart by commas or bars, with which the text begins."""
    listed = re.split(r"[\]);]|\.(?: |$)| \(| \[", text.strip().lstrip("[({"), maxsplit=1)[0]
    values = []
    for item in re.split(_COMMA, listed.rstrip("}")):
        found = re.fullmatch(_QUOTED_WORD, item.strip())
        if not found:
            break
        values.append(found[1])
    if len(values) < at_least:
        return []
    return values
