"""Plain files: their objects, and whether what cannot be read in them is any concern of ours."""

import re
from dataclasses import replace
from pathlib import Path

from servegate.documents.parse import Unusable, split
from servegate.documents.read import (
    SUFFIXES,
    Document,
    FileProblem,
    Inputs,
    printable,
    read_file,
    read_text,
    text_of,
)
from servegate.files.repository.embedded import with_template_objects
from servegate.files.repository.kinds import Kinds, kinds_held, not_checked
from servegate.files.repository.neighbours import Gap, group, nearest_files, words_in
from servegate.files.repository.units import Repository
from servegate.files.repository.unknowns import PLACEHOLDER
from servegate.objects.raw import name_of, text

# The suffixes of files that a program turns into manifests.
_TEMPLATES = (".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".gotmpl", ".template", ".tftpl", ".erb")
_PROGRAMS = (".jsonnet", ".libsonnet", ".cue")

# Valid YAML that is a template all the same: ytt's annotations, and Helm's values in quotes.
_SURELY_TEMPLATE = re.compile(r"(^|[:-] )#@[ a-z]|\{\{-? *\.(Values|Release)\b", re.MULTILINE)
_MARKUP = re.compile(r"\{\{|\{%|<%|%\{|^ *\$[{(]", re.MULTILINE)
_NAME = re.compile(r"""\bname["']?: *["']?((?:\{\{.*?\}\}|\$\{.*?\}|[^\s,"'}])*)""")
_UNKNOWN_PART = re.compile(rf"{PLACEHOLDER.pattern}|\{{\{{.*?\}}\}}|#@.*")
_STATUS_ONLY = {"apiVersion", "kind", "status"}


class PlainFiles:
    def __init__(self, kinds: Kinds, repository: Repository) -> None:
        self.documents: list[Document] = []
        self._kinds = kinds
        self._repository = repository
        self._gaps: list[Gap] = []
        # Broken documents, each of which is bad input only if one of our objects names it.
        self._doubtful: list[tuple[Gap, FileProblem]] = []

    def add_named(self, inputs: Inputs) -> None:
        """Add a file that the user named. Whatever is wrong in it is bad input."""
        self._repository.errors += inputs.problems
        self._add(inputs.documents)

    def add_found(self, path: Path) -> None:
        name = path.name.lower()
        if name.endswith(_PROGRAMS):
            self._set_aside(printable(path), 1, text_of(path))
        elif name.endswith(SUFFIXES + _TEMPLATES):
            self._add_leniently(path, marked=any(template in name for template in _TEMPLATES))

    def _add_leniently(self, path: Path, *, marked: bool) -> None:
        inputs = read_file(str(path), named=False)
        for document in inputs.documents:
            source = document.parsed.source
            if _is_surely_template(source) or (marked and _MARKUP.search(source)):
                self._set_aside(document.file, document.line_of(), source)
            else:
                self._add([document])
        if not (inputs.documents or inputs.problems) and (
            ours := kinds_held(self._kinds.ours, text_of(path))
        ):
            cause = f"{not_checked(ours)}: it is inside a file that is no manifest"
            self._repository.skipped.append(FileProblem(printable(path), 0, cause))
        content = text_of(path) if inputs.problems else ""
        parts = list(split(content))
        for problem in inputs.problems:
            sort = inputs.sorts.get(problem)
            # A problem that is not in one document, such as the encoding, hides the whole file.
            whole = not problem.line or sort is Unusable.ENCODING
            line, source = next((p for p in reversed(parts) if p[0] <= problem.line), (1, content))
            if not content:
                self._repository.errors.append(problem)
            elif whole:
                for _, source in parts:
                    self._broken(problem, source)
            elif sort is Unusable.GRAMMAR and (
                rewritten := _with_variables(source, line, problem.file)
            ):
                self._add(rewritten)
            elif marked or _is_template(sort, source):
                self._set_aside(problem.file, problem.line, source)
            else:
                self._broken(problem, source)

    def _add(self, documents: list[Document]) -> None:
        for document in with_template_objects(documents):
            obj = document.object
            if obj.keys() - {"metadata"} != _STATUS_ONLY or self._kinds.is_platform(obj):
                self.documents.append(document)
                if (name := _UNKNOWN_PART.sub("*", name_of(obj))) != name_of(obj):
                    self._gaps.append(Gap(document.file, text(obj, "kind"), name))

    def _set_aside(self, file: str, line: int, source: str) -> None:
        self._gaps += self._gaps_in(file, source)
        unchecked = self._repository.unchecked
        if (ours := kinds_held(self._kinds.ours, source)) and file not in (
            u.file for u in unchecked
        ):
            cause = f"{not_checked(ours)}: it is a template; check what is made from it"
            unchecked.append(FileProblem(file, line, cause))

    def _broken(self, problem: FileProblem, source: str) -> None:
        if kinds_held(self._kinds.checked, source):
            self._repository.errors.append(problem)
        else:
            gaps = self._gaps_in(problem.file, source)
            self._gaps += gaps
            self._doubtful += [(gap, problem) for gap in gaps]

    def _gaps_in(self, file: str, source: str) -> list[Gap]:
        written = _NAME.search(source, source.find("metadata") + 1)
        name = _UNKNOWN_PART.sub("*", written[1]) if written and written[1] else "*"
        read = [resource for resource in self._kinds.read if resource.only in ("", name)]
        return [Gap(file, kind, name) for kind in sorted(kinds_held(read, source))]

    def finish(self, lent: dict[str, list[Document]]) -> None:
        errors = self._repository.errors
        if self._doubtful:
            meant = self._meant_gaps()
            errors += [problem for gap, problem in self._doubtful if gap in meant]
        errors[:] = dict.fromkeys(errors)
        if self.documents:
            self._repository.units[:0] = group(self.documents, lent, self._gaps, self._kinds)

    def _meant_gaps(self) -> set[Gap]:
        """The broken documents that our objects name; the nearest, if several share a name."""
        files: dict[str, dict[str, set[str]]] = {}
        for gap, _ in self._doubtful:
            files.setdefault(gap.name, {}).setdefault(gap.kind, set()).add(gap.file)
        return {
            Gap(file, kind, name)
            for document in self.documents
            if self._kinds.is_ours(document.object)
            for name in files.keys() & words_in(document.object.get("spec"))
            for kind, holders in files[name].items()
            for file in nearest_files(holders, document.file)
        }


def _is_surely_template(source: str) -> bool:
    # The pattern is slow, and most documents have neither mark.
    return ("#@" in source or "{{" in source) and bool(_SURELY_TEMPLATE.search(source))


def _is_template(sort: Unusable | None, source: str) -> bool:
    if sort is not Unusable.GRAMMAR:
        return sort is Unusable.TEMPLATE
    return bool(re.search(r"^ *(\{\{|\{%|<%|%\{|\$[{(])|: +\{\{", source, re.MULTILINE))


def _with_variables(source: str, line: int, file: str) -> list[Document]:
    """`{name: ${VAR}}` is YAML only once the variable is filled in; `$(VAR)` is so already."""
    inputs = read_text("\n" * (line - 1) + re.sub(r"\$\{(\w+)\}", r"$(\1)", source), file)
    found = [] if inputs.problems else inputs.documents
    return [replace(document, origin=document.place_of) for document in found]
