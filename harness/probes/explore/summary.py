"""Says what `explore` read in the help, what it covered, and what it left out."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from harness.judge.outcome import crash_in
from harness.probes.confinement import DENIED, denials_in
from harness.probes.explore.commands import CommandHelp, Helps, is_help
from harness.probes.explore.explorer import Explorer
from harness.probes.explore.plan import Job, Limits, Plan
from harness.result import Check
from harness.text import count, first_lines, some


def what_was_read(plan: Plan, helps: Helps, limits: Limits, *, has_corpus: bool) -> list[Check]:
    checks: list[Check] = []
    used = dict.fromkeys(call.words for call in plan.calls if call.commands)
    has_other_work = has_corpus or bool(plan.subcommands) or not used
    has_options = any(job.choices[0].label != "--version" for job in plan.options)
    for words in used:
        checks += _check_help(helps.known[words], helps, is_needed=not (has_options or has_other_work))
    for reason, labels in plan.passed_over.items():
        checks.append(Check("options", "skipped", f"passed over, since {reason}: {some(list(labels), 60)}"))
    has_work = plan.options or (plan.subcommands if limits.only else has_other_work)
    if not has_work and not any(check.blocks for check in checks):
        problem = "--option matches nothing that may be tried" if limits.only else "no option is left to try"
        hint = 'Name those that are safe under [explore], as in add = ["--level high"].'
        checks.append(Check("explore", "error", problem, hint))
    elif not used and not plan.subcommands:
        checks.append(Check("options", "skipped", "no case calls a command whose options could be tried"))
    if helps.session.options.target and not limits.only:  # its variants are still worth a verdict
        return [replace(one, verdict="warn", hint="") if one.verdict == "error" else one for one in checks]
    return checks


def _check_help(command: CommandHelp, helps: Helps, *, is_needed: bool) -> Iterator[Check]:
    asked, seen = shlex.join([*command.words, *helps.args]), command.seen
    crash = None if seen.timed_out or command.words in helps.judged else crash_in(replace(seen, stdout=b""))
    options = [option for option in command.options if not is_help(option)]
    if crash:
        is_denied = command.words and denials_in(seen)
        crash = replace(crash, verdict="warn", hint=DENIED) if is_denied else crash
        yield Check("help", crash.verdict, f"for {asked}, {crash.message}", crash.hint)
    elif any(option.names[0] != "--version" for option in options):
        needing = sum(one.takes == "a value" and not (one.values or one.guess) for one in options)
        untried = f"; {needing:,} not tried for want of a value" if needing else ""
        yield Check("help", "pass", f"{asked} lists {count(len(options), 'option')}{untried}")
    elif is_needed:
        hint = 'Under [explore], say how to ask, as in help = ["-h"], or list them with add.'
        yield Check("help", "error", f"{asked} lists no option{first_lines(command.text)}", hint)
    else:
        yield Check("help", "skipped", f"{asked} lists no option")


def what_was_covered(plan: Plan, explorer: Explorer, corpus_size: int, limits: Limits) -> Iterator[Check]:
    def made(kind: str) -> list[Job]:
        return [job for job in explorer.made if job.kind == kind]

    def names(jobs: Sequence[Job]) -> dict[str, None]:
        return dict.fromkeys(" ".join([*job.call.words, job.choices[0].label]) for job in jobs)

    tried, own = names(made("option")), names(plan.options)
    subcommands = [" ".join(calls[0].words) for calls in plan.subcommands]
    subcommands_tried = {" ".join(job.call.words) for job in made("subcommand")}
    pairs = [plan.pairs[call].counts for call in plan.calls_with_options]
    shares = {
        "subcommands": (len(subcommands_tried - {""}), len(set(subcommands) - {""})),
        "options alone": (len(tried), len(own | names(plan.further_options))),
        "pairs of the options that worked": (sum(one[0] for one in pairs), sum(one[1] for one in pairs)),
        "variants": (len(made("variant")), len(plan.variants())),
        "corpus files": (len({file.name for job in made("corpus") for file in job.inputs}), corpus_size),
    }
    parts = [f"{done:,} of {total:,} {what}" for what, (done, total) in shares.items() if total]
    if changed := sum(len(job.inputs) for job in made("changed")):
        parts.append(count(changed, "changed file"))
    yield Check("covered", "pass", f"with seed {limits.seed}: {', '.join(parts) or 'nothing'}")
    if limits.only and plan.subcommands and not tried:
        yield Check("explore", "error", "--option matches nothing that may be tried")
    untried = [name for name in subcommands if name not in subcommands_tried]
    untried += [name for name in own if name not in tried]
    if untried and explorer.is_cut_short:
        is_spent = len(explorer.made) == limits.budget
        limit = "the budget" if is_spent else f"{limits.seconds:g} s"
        message = f"{count(len(explorer.made), 'run')} fit {limit}\n  Never tried: {some(untried, 60)}"
        yield Check("budget", "warn", message, f"Raise {'--budget' if is_spent else '--time'} to try them.")
