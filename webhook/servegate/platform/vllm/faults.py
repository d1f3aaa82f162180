"""The flags on which vLLM exits."""

import re
from collections.abc import Iterator

import orjson

from servegate.engine.authoring import Action, Field, Problem, nearest, quoted, unsafe
from servegate.objects.versions import Version, dotted, releases
from servegate.platform.vllm.command_line import CommandLine, Flag, command_line, is_unknown
from servegate.platform.vllm.flags import (
    Values,
    by_release,
    ever_known,
    meanings,
    release_in,
    table,
)

_NUMBER = re.compile(r"-?(\d{1,12}\.?\d{0,20}|\.\d{1,20})([eE]-?\d)?")
# After a dot comes a key of the flag's JSON value.
_LONG_FLAG = re.compile(r"--([a-zA-Z][\w-]{0,80})(?:[.=]|$)")
_UNIT = re.compile(r"(?<=\d)[kKmMgGtT]\b")
_EXITS = "so the server exits at start"
# A search for the nearest flag is slow, and one wrong flag already stops the server.
_MOST_UNKNOWN = 5

_READS_UNDERSCORES = (0, 5, 1)
# The API server's module takes one word that belongs to no flag, and ignores it.
_MODULE_TAKES_WORD = (0, 10, 0)
# Before, the image's entrypoint is that module.
_IMAGE_RUNS_SERVE = (0, 11, 1)
# A number in JSON may be written as 80m.
_UNITS_IN_JSON = (0, 20, 0)


def flag_problems(container: Field, *, knows_command: bool = True) -> Iterator[Problem]:
    """A message quotes no value but a number, since an argument can hold a token."""
    line = command_line(container, knows_command=knows_command)
    if line is None:
        return
    release = None if line.installs else release_in(container["image"].text)
    flags = [_spelt_out(flag, release) for flag in line.flags]
    last = {flag.name: flag for flag in flags}
    unknown = 0
    for flag in last.values():
        problem = _misspelt(flag, line)
        if not problem and release and line.is_strict and unknown < _MOST_UNKNOWN:
            problem = _unknown(flag, release)
            unknown += bool(problem)
        if problem := problem or _unfit(flag, line, release, last):
            yield problem
    for flag in flags:
        winner = last[flag.name]
        names_model = flag.name in ("model", "served-model-name") and line.is_literal
        if names_model and flag.value != winner.value and not is_unknown(winner.value or ""):
            message = f"--{flag.name} is given before, as by a runtime, and this replaces it"
            fix = "Remove it, unless that is meant."
            yield Problem(winner.field, message, fix, flag.name, action=Action.AUDIT)


def _spelt_out(flag: Flag, release: Version | None) -> Flag:
    found = meanings(flag.name, release) if flag.written.startswith("--") else []
    return flag._replace(name=found[0]) if len(found) == 1 else flag


def _misspelt(flag: Flag, line: CommandLine) -> Problem | None:
    name, *rest = flag.name.split()
    if rest and line.is_literal and flag.written.startswith("--"):
        then = _EXITS if line.is_strict else "so it is not read as a flag"
        first, _, value = flag.written.partition(" ")
        is_one_value = " --" not in f" {value}" and value == value.strip(" \"'")
        remedy = unsafe(flag.field.set(f"{first}={value}")) if is_one_value else None
        message = f"--{name} and what follows it are one argument, {then}"
        fix = f"Write --{name}=VALUE, and give each flag an item of its own."
        return Problem(flag.field, message, fix, name, remedy=remedy)
    if line.is_strict and name in ever_known() and not flag.written.startswith("--"):
        return Problem(flag.field, f"-{name} has one dash, {_EXITS}", f"Write --{name}.", name)
    return None


def _unknown(flag: Flag, release: Version) -> Problem | None:
    """Of a release that is newer than the table, only the flags removed before it are known."""
    if not (written := _LONG_FLAG.match(flag.written)) or "help".startswith(written[1]):
        return None
    name = written[1].replace("_", "-") if release >= _READS_UNDERSCORES else written[1]
    newest = max(by_release())
    if release > newest and name in ever_known():
        read = newest
    elif release in by_release():
        read = release
    else:
        return None
    found = meanings(name, read)
    if len(found) == 1:
        return None
    having = [version for version, names in by_release().items() if name in names]
    if not having and found:
        message = f"--{name} is the start of several flags, {_EXITS}"
        return Problem(flag.field, message, "Write the flag in full.", name)
    if not having:
        meant = nearest(name, by_release()[read], 0.8)
        fix = f"Did you mean --{meant}?" if meant else "Remove it."
    elif having[0] > release:
        fix = f"Remove it, or use vLLM {dotted(having[0])} or later."
    else:
        fix = table().instead.get(name, "Remove it.")
    return Problem(flag.field, f"vLLM {dotted(release)} has no flag --{name}, {_EXITS}", fix, name)


def _unfit(
    flag: Flag, line: CommandLine, release: Version | None, given: dict[str, Flag]
) -> Problem | None:
    if (known := table().values.get(flag.name)) is None:
        return None
    if known.needs and line.is_strict and not line.is_open:
        # Where the release is not known, an abbreviation has not been spelt out.
        starts = (name for name in given if not release or name == known.needs)
        if not any(map(known.needs.startswith, starts)):
            message = f"--{flag.name} needs --{known.needs}, {_EXITS}"
            return Problem(flag.field, message, f"Add --{known.needs}.", flag.name)
    is_early = known.since and not (release and release >= releases(known.since)[0])
    if is_unknown(flag.value or "") or is_early or release in releases(known.except_in):
        return None
    return _bad_value(flag, known, line, release)


def _may_ignore_value(flag: Flag, line: CommandLine, release: Version | None) -> bool:
    """Whether the word after a switch may be the one that the API server's module ignores."""
    if "=" in flag.written or (release and release < _MODULE_TAKES_WORD):
        return False
    if not (line.runs_module if line.program else not release or release < _IMAGE_RUNS_SERVE):
        return False
    rows = ((other, table().values.get(other.name)) for other in line.flags)
    return sum(bool(row and row.takes == "nothing" and other.value) for other, row in rows) < 2


def _bad_value(
    flag: Flag, known: Values, line: CommandLine, release: Version | None
) -> Problem | None:
    value = flag.value or ""
    number = float(value) if _NUMBER.fullmatch(value) else None
    remedy = None
    match known.takes:
        case "fraction" | "json" if value == "None":
            return None
        case "nothing" if line.is_strict and value.lower() in ("true", "false"):
            if _may_ignore_value(flag, line, release):
                return None
            wanted, fix = "no value", "Give the flag alone, or leave it out."
        case "fraction" if value and (number is None or not 0 < number <= 1):
            wanted, fix = "a fraction above 0 and up to 1", "Write one such as 0.9."
            if number is not None and 10 <= number <= 100:
                fix, holder = f"Write {number / 100:g}.", flag.value_field
                if holder.text in (value, f"--{flag.name}={value}"):
                    fraction = holder.text.removesuffix(value) + f"{number / 100:g}"
                    remedy = unsafe(holder.set(fraction))
        case "count" if value and not (value.isdecimal() and number):
            wanted, fix = "a whole number from 1", "Correct the value."
        case "choice" if value and line.is_strict and value not in known.choices:
            wanted, fix = "no such value", f"Use one of {quoted(known.choices)}."
        case "json" if value and line.is_strict and not _is_json(value, line, release):
            wanted, fix = "a JSON object", 'Write it as {"key": value}.'
        case "fraction" | "count" | "choice" | "json" if flag.value is None and line.is_strict:
            wanted, fix = "a value", "Add one."
        case _:
            return None
    message = f"--{flag.name} takes {wanted}, {_EXITS}"
    return Problem(flag.value_field, message, fix, flag.name, remedy=remedy)


def _is_json(value: str, line: CommandLine, release: Version | None) -> bool:
    if not line.is_literal:
        # Only the first word of the value is at hand.
        return "=" not in value or "{" in value
    try:
        orjson.loads(value if release and release < _UNITS_IN_JSON else _UNIT.sub("", value))
    except orjson.JSONDecodeError:
        return False
    return True
