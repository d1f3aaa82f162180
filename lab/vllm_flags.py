"""Write vLLM's flags by release: `python -m lab.vllm_flags FOLDER`.

The folder holds vLLM's unpacked sdists, each in a folder whose name ends in its version. Their
argument parsers are read as syntax trees, and nothing of them is run.
"""

import ast
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from lab import ROOT
from servegate.objects.versions import Version, dotted, releases

TABLE = ROOT / "webhook/servegate/platform/vllm/releases.toml"
_NOTICE = "# The flags that each release of vLLM adds and removes. `lab.vllm_flags` writes this.\n"
_PARSERS = ("engine/arg_utils.py", "entrypoints/*/cli_args.py", "entrypoints/cli/serve.py")
# The earliest releases build their parsers here.
_OLD_PARSERS = ("entrypoints/openai/api_server.py", "scripts.py")
_INVERSES = {"enable": "disable", "disable": "enable"}


def flags_of(package: Path) -> set[str]:
    """The long flags of `vllm serve` and of the API server's module, without their dashes."""
    utilities = _read(package, "utils/argparse_utils.py")
    has_inverses = any("class EnableDisableAction" in source for source in utilities)
    names = set()
    for name, is_negatable in _declared(package):
        names.add(name)
        if is_negatable:
            names.add(f"no-{name}")
            verb, _, rest = name.partition("-")
            if has_inverses and verb in _INVERSES:
                names.add(f"{_INVERSES[verb]}-{rest}")
    return names


def _read(package: Path, *patterns: str) -> list[str]:
    return [path.read_text("utf-8") for pattern in patterns for path in package.glob(pattern)]


def _classes(sources: list[str]) -> dict[str, dict[str, str]]:
    """The annotation of each field of each class."""
    return {
        node.name: {
            ast.unparse(line.target): ast.unparse(line.annotation)
            for line in node.body
            if isinstance(line, ast.AnnAssign)
        }
        for source in sources
        for node in ast.parse(source).body
        if isinstance(node, ast.ClassDef)
    }


def _is_switch(annotation: str) -> bool:
    outer = re.sub(r"\b(dict|list|Mapping|Callable)\[.*\]", "", annotation)
    words = re.findall(r"\w+", outer)
    return "bool" in words and "str" not in words


def _declared(package: Path) -> Iterator[tuple[str, bool]]:
    """Each flag, and whether it has a form with `no-`."""
    sources = _read(package, *_PARSERS, *_OLD_PARSERS)
    configs = _read(package, "config.py", "config/*.py")
    classes = _classes(sources + configs)
    for name, fields in classes.items():
        if name.endswith("FrontendArgs"):
            yield from ((key.replace("_", "-"), _is_switch(hint)) for key, hint in fields.items())
    for source in sources:
        # A flag takes its type from a field: `**cache_kwargs["block_size"]`.
        groups = dict(re.findall(r"(\w+) = get_kwargs\((\w+)\)", source))
        negates = '["action"] = argparse.BooleanOptionalAction' in source
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Call(ast.Attribute(ast.Name(parser), "add_argument"), written, keywords):
                    if "def chat(" in source and parser != "serve_parser":
                        continue
                    options = " ".join(ast.unparse(k) for k in keywords if k.arg != "help")
                    group = re.search(r"\*\*(\w+)\['(\w+)'\]", options)
                    hint = classes.get(groups.get(group[1], ""), {}).get(group[2]) if group else ""
                    is_negatable = "BooleanOptionalAction" in options or (
                        negates and _is_switch(hint or "")
                    )
                    yield from ((name, is_negatable) for name in _long(written))
                case ast.For(_, ast.List(rows)) if "add_argument" in ast.unparse(node):
                    cells = [row.elts[0] for row in rows if isinstance(row, ast.Tuple)]
                    yield from ((name, False) for name in _long(cells))


def _long(nodes: list[ast.expr]) -> list[str]:
    texts = (str(node.value) for node in nodes if isinstance(node, ast.Constant))
    return [text[2:] for text in texts if text.startswith("--")]


def table(folder: Path) -> str:
    """The flags of a release such as 0.10.1.1 or 0.8.5.post1 count for its first three numbers."""
    by_release: dict[Version, set[str]] = {}
    for source in folder.iterdir():
        if version := re.search(r"\d+\.\d+\.\d+", source.name):
            by_release.setdefault(releases(version[0])[0], set()).update(flags_of(source / "vllm"))
    text = _NOTICE
    before: set[str] = set()
    for release, names in sorted(by_release.items()):
        text += f'\n["{dotted(release)}"]\n'
        for key, changed in (("added", names - before), ("removed", before - names)):
            lines = textwrap.wrap(" ".join(sorted(changed)), 100, break_on_hyphens=False)
            text += "\n".join((f'{key} = """', *lines, '"""\n')) if lines else ""
        before = names
    return text


if __name__ == "__main__":
    TABLE.write_text(table(Path(sys.argv[1])), "utf-8")
