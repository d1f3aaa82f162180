"""The flags that a container gives vLLM, each with the field that holds it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from servegate.objects.fields import Field
from servegate.platform.kubernetes.deployments import runs_shell
from servegate.platform.kubernetes.images import image_name

_SERVES = re.compile(r"\bvllm serve\b|\bvllm\.entrypoints\.openai\.api_server\b")
_WRAPPER = "huggingfaceserver"
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_ENDS_COMMAND = ("&&", "||", "|", "&", ";", "#")
_FLAG = re.compile(r"--?[a-zA-Z]")
# The words of a nested command are not vLLM's.
_SUBSTITUTION = re.compile(r"\$\([^()]*\)|`[^`]*`")
_MODULE = "api_server"
_MOST_WORDS = 500


class Word(NamedTuple):
    text: str
    field: Field


class Flag(NamedTuple):
    # The flag's name without its leading dashes. vLLM reads a dash and an underscore alike.
    name: str
    value: str | None
    field: Field
    value_field: Field
    written: str


class CommandLine(NamedTuple):
    flags: list[Flag]
    # The command certainly starts vLLM's own server, which exits on a flag that it does not know.
    is_strict: bool
    # No shell splits the arguments or removes their quotes.
    is_literal: bool
    # A variable or a file may bring more flags.
    is_open: bool = False
    # What starts the server. It is empty where the image's entrypoint does.
    program: str = ""
    # The script may install another release than the image's.
    installs: bool = False

    @property
    def runs_module(self) -> bool:
        return self.program.endswith(_MODULE)


def is_unknown(text: str) -> bool:
    """Whether a shell, the kubelet or a template fills the text in."""
    return "$" in text or "{{" in text or "`" in text


def command_line(container: Field, *, knows_command: bool = True) -> CommandLine | None:
    """The container's vLLM command line, or None if it runs something else.

    A container without an image may get vLLM from a runtime or a preset.
    """
    image, command = image_name(container["image"].text), container["command"]
    if not (command or container["args"]):
        return CommandLine([], knows_command, True) if image.startswith("vllm-openai") else None
    fields = [*command, *container["args"]][:_MOST_WORDS]
    words = [Word(field.text, field) for field in fields]
    if not command:
        if image and not any(part in image for part in ("vllm", "llm-d-cuda", _WRAPPER)):
            return None
        if not knows_command or not (image.startswith("vllm-openai") or image == _WRAPPER):
            split = [Word(part, word.field) for word in words for part in word.text.split()]
            return _parsed(split, is_strict=False, is_literal=False)
        return _parsed(words, is_strict=image != _WRAPPER, is_literal=True)
    if runs_shell(container.mapping):
        return _in_script(container, words)
    for length in range(1, 5):
        start = " ".join(word.text for word in words[:length])
        if _WRAPPER in start:
            return _parsed(words[length:], is_strict=False, is_literal=True)
        if match := _SERVES.search(start):
            line = _parsed(words[length:], is_strict=True, is_literal=True)
            return line._replace(program=match[0])
    return None


def _in_script(container: Field, words: list[Word]) -> CommandLine | None:
    place = next((i for i, word in enumerate(words) if i and not word.text.startswith("-")), 0)
    script = words[place]
    lines = script.text.replace("\\\n", " ").splitlines()
    serving = [
        match
        for line in lines
        if not line.lstrip().startswith("#") and "--help" not in line
        if (match := _SERVES.search(line))
    ]
    # A script with several vLLM commands may choose one by the release.
    if len(serving) != 1:
        return None
    variables = {variable["name"].text: variable["value"] for variable in container["env"].objects}
    expanded: list[Word] = []
    for part in _split(serving[0].string[serving[0].end() :]):
        if part in _ENDS_COMMAND or len(expanded) > _MOST_WORDS:
            break
        bare = part.rstrip(";").strip("\"'")
        named = _VARIABLE.fullmatch(bare)
        if bare == "$@":
            # The word after the script is its name.
            sources = [word.field for word in words[place + 2 :]]
        elif named and (value := variables.get(named[1])):
            sources = [value]
        else:
            sources = []
            expanded.append(Word(bare, script.field))
        for source in sources:
            expanded += [Word(text, source) for text in _split(source.text)]
        if part.endswith(";"):
            break
    parsed = _parsed(expanded, is_strict=True, is_literal=False)
    installs = any("pip" in line and " install " in line and "vllm" in line for line in lines)
    return parsed._replace(program=serving[0][0], installs=installs)


def _split(text: str) -> list[str]:
    """A shell's words, with a variable in place of each nested command."""
    start, unclosed, _ = _SUBSTITUTION.sub("$_", text).partition("$(")
    return (start + unclosed).split(None, _MOST_WORDS)[:_MOST_WORDS]


def _parsed(words: list[Word], *, is_strict: bool, is_literal: bool) -> CommandLine:
    is_open = any(is_unknown(word.text[:2]) or word.text.startswith("--config") for word in words)
    return CommandLine(list(_flags(words, is_literal)), is_strict, is_literal, is_open)


def _flags(words: list[Word], is_literal: bool) -> Iterator[Flag]:
    for word, following in zip(words, [*words[1:], None], strict=False):
        if not _FLAG.match(word.text):
            continue
        name, equals, attached = word.text.partition("=")
        value, holder = attached if equals else None, word.field
        if not equals and following and not _FLAG.match(following.text):
            value, holder = following
        if value and not is_literal:
            value = value.strip("\"'")
        yield Flag(name.lstrip("-").replace("_", "-"), value, word.field, holder, word.text)
