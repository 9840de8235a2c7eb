"""What each mask of a snapshot stands for: a kind of value, and what a word after the kind holds it to."""

import re
import time
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}+"
_DAY_NAME = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}+,? {1,2})?"
_UNIT = r"(?:(?:nano|micro|milli)?seconds?|[mnuµμ]?secs?|minutes?|mins?|[mnuµμ]?s|m|h)"
_AMOUNT = r"\d++(?:[.,]\d++)*+(?:[eE][+-]\d++)?"
_SYSTEM = r"(?:linux|darwin|macos|windows|win32)"
_PROCESSOR = r"(?:x86_64|amd64|x64|aarch64|arm64|arm\w*|i?[3-6]86)"

PATTERNS = {
    "number": rf"-?{_AMOUNT}",
    "duration": rf"{_AMOUNT} ?{_UNIT}(?: ?{_AMOUNT} ?{_UNIT}){{0,3}}",
    "size": rf"{_AMOUNT} ?(?:[kKMGT]i?[bB]?|B|bytes?)",
    "time": r"\d\d?:\d\d(?::\d\d(?:[.,]\d++)?)?(?: ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d)?",
    "date": (
        rf"{_DAY_NAME}(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d{{8}}"
        rf"|\d\d?[ -]{_MONTH}(?:[ -]\d{{4}}|(?! {{1,2}}\d\d?\b(?!:)))"
        rf"|{_MONTH} {{1,2}}(?:\d{{4}}|\d\d?(?:,? \d{{4}})?))"
    ),
    "year": r"\d{4}",
    "version": r"\d++(?:\.\d++)++(?:[-+.]?[A-Za-z]\w*+(?:[-+.]\w++)*+)?",
    "platform": rf"(?:{_SYSTEM}[/_-]\w++|{_PROCESSOR}-(?:\w+-)?{_SYSTEM})(?:-(?:gnu|musl|msvc)\w*+)?",
    "uuid": r"(?!0{8}-0{4})[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "hex": r"(?:0x)?[0-9a-fA-F]++(?:-[0-9a-fA-F]++)*+",
    "id": r"[\w-]++",
    "spaces": r" ++",
    "text": r".++",
}
_HOLD = r"(?: (?:0\+|now|today(?:[+-]\d{1,3})?|elapsed|nonzero|\d{1,4})(?: or [^{}\n]++)?)?"
MASK_NAME = rf"(?:{'|'.join(PATTERNS)}){_HOLD}"
A_MASK = rf"\{{~{MASK_NAME}\}}"
MASK = re.compile(f"({A_MASK})")
NUMBER, TEXT = "{~number}", "{~text}"

# A run is judged by the process that made it, so it took place between then and now.
_BEGAN = time.time()
_SLACK = 300  # seconds by which a container's clock may be off
_FARTHEST_ZONE = 14 * 3600
_SECONDS_IN = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "mic": 1e-6, "min": 60, "s": 1, "h": 3600}


@lru_cache(maxsize=4096)
def _parts(mask: str) -> tuple[str, str, str]:
    """Its kind, what that is held to, and a value that passes besides."""
    name, _, seen = mask[2:-1].partition(" or ")
    kind, _, hold = name.partition(" ")
    return kind, hold, seen


def is_mask(text: object) -> bool:
    return isinstance(text, str) and text.startswith("{~") and bool(MASK.fullmatch(text))


def is_number_mask(text: object) -> bool:
    """In JSON, such a string stands for a number."""
    return is_mask(text) and kind_of(str(text)) == "number"


def as_json_string(masked: str) -> str:
    """In JSON, the mask of a number alone would stand for no string."""
    return masked.replace("number", "text", 1) if is_number_mask(masked) else masked


def kind_of(mask: str) -> str:
    return _parts(mask)[0]


def fits(mask: str, value: str) -> bool:
    kind, hold, seen = _parts(mask)
    if not re.fullmatch(PATTERNS[kind], value):
        return False
    if not hold or value == seen:
        return True
    if hold == "0+":  # and within what 64 bits can count
        return fits(NUMBER, value) and not re.search(r"^-|[eE]\+(?:[2-9]\d|\d{3})|^\d{21}", value)
    if hold == "nonzero":  # an unstamped build says 0.0.0
        return value.lstrip("0.")[:1].isdigit()
    if hold.isdigit():  # a random value may lack its leading zeros
        return abs(len(value) - int(hold)) <= int(hold) // 4 and bool(value.strip("0x-"))
    if hold == "elapsed":
        return _shortest_meaning(value) <= time.time() - _BEGAN
    if kind == "time":
        return _is_time_now(value)
    if kind == "year":
        return any(day.year == int(value) for day in _todays())
    if kind == "date":
        return _is_day(value, int(hold.removeprefix("today").removeprefix("now") or 0))
    return _is_stamp_now(value)


def _todays() -> list[date]:
    """In any time zone."""
    first = datetime.fromtimestamp(_BEGAN - 12 * 3600, UTC).date()
    last = datetime.fromtimestamp(time.time() + _FARTHEST_ZONE, UTC).date()
    return [first + timedelta(days) for days in range((last - first).days + 1)]


def _is_day(text: str, days_ahead: int = 0) -> bool:
    return any(names_day(text, today + timedelta(days_ahead)) for today in _todays())


def names_day(text: str, day: date) -> bool:
    numbers = _numbers_in(text)
    if any(month in text for month in _MONTHS):
        return _MONTHS[day.month - 1] in text and set(numbers) <= {day.year, day.day}
    if len(numbers) == 1:
        return numbers == [day.year * 10_000 + day.month * 100 + day.day]
    return any(sorted(numbers) == sorted([year, day.month, day.day]) for year in (day.year, day.year % 100))


def _numbers_in(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def _is_stamp_now(text: str) -> bool:
    """Seconds since 1970, or a finer unit; or a date and a time with nothing between their numbers."""
    whole, _, fraction = text.partition(".")
    is_epoch = (whole + fraction).isdecimal() and len(whole) in (10, 13, 16, 19)
    if is_epoch and _BEGAN - _FARTHEST_ZONE <= int(text[:10]) <= time.time() + _FARTHEST_ZONE:
        return True
    return bool(re.match(r"\d{8}[T_-]?\d{4}", text)) and _is_day(text[:8])


def _is_time_now(text: str) -> bool:
    """In UTC, or in this machine's zone, which Windows uses whatever TZ says."""
    hours, minutes = _numbers_in(text)[:2]
    period = 86_400 // 2 if hours <= 12 else 86_400  # AM and PM may be left out
    for offset in (0, time.localtime().tm_gmtoff):
        since = (hours * 3600 + minutes * 60 - offset - (_BEGAN - _SLACK)) % period
        if hours < 24 and minutes < 60 and since <= time.time() - _BEGAN + 2 * _SLACK:
            return True
    return False


def _shortest_meaning(text: str) -> float:
    """The fewest seconds that a duration or a stopwatch may have been rounded from."""
    amounts = re.findall(r"(\d+(?:[.,]\d+)?(?:e[+-]\d+)?) ?([^\W\d]*)", text)
    total = last_digit = 0.0
    for place, (number, unit) in enumerate(amounts, 1):
        if unit in ("", "m"):
            factor = 60.0 if unit else 60.0 ** (len(amounts) - place)
        else:
            factor = _SECONDS_IN.get(unit[:3]) or _SECONDS_IN.get(unit[0], 1e-3)
        whole, _, fraction = number.replace(",", ".").partition(".")
        total += float(f"{whole}.{fraction}" if fraction else whole) * factor
        last_digit = factor / 10 ** min(len(fraction), 20)
    return total - last_digit
