"""What is recorded: what the manual promises, and no wording. Each function has a file in recorded/."""

from inspect import getmembers, isfunction

from tests.released.scenarios import audits, cases, commands, releases

SCENARIOS = [
    function
    for module in (commands, cases, releases, audits)
    for name, function in getmembers(module, isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
]
