"""The files under a folder, without those that git or the user ignores."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from servegate.documents.read import FileProblem, printable, text_of
from servegate.errors import InputError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Patterns(NamedTuple):
    """Lines as in a .gitignore, and the absolute folder to which they are relative."""

    folder: Path
    spec: "GitIgnoreSpec"

    def verdict(self, path: Path, *, is_folder: bool) -> bool | None:
        """True if ignored, False if taken back with `!`, None if no line matches."""
        if not path.is_relative_to(self.folder):
            return None
        relative = path.relative_to(self.folder).as_posix()
        return self.spec.check_file(relative + "/" * is_folder).include


def patterns(folder: Path, lines: Iterable[str], *, strict: bool = True) -> Patterns:
    from pathspec import GitIgnoreSpec  # Here, since a check of one file needs none.

    compiled: list[Any] = []
    for line in lines:
        try:
            compiled += GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:
            if strict:
                raise InputError(f"{line!r} is not a pattern as in .gitignore") from None
    return Patterns(folder.resolve(), GitIgnoreSpec(compiled))


def up_to_the_root(folder: Path) -> Iterator[Path]:
    """A folder and those above it, as far as its git repository goes."""
    for each in (folder := folder.resolve(), *folder.parents):
        yield each
        if os.path.exists(each / ".git"):
            return


def stays_inside(file: Path, folder: Path) -> bool:
    """Whether a file that `folder` names is in its repository. A pull request may name any."""
    *_, root = up_to_the_root(folder)
    roots = [root] if os.path.exists(root / ".git") else [folder, Path()]
    return any(real_path(file).is_relative_to(real_path(each)) for each in roots)


def beside(folder: Path, written: str) -> Path:
    """A path that a file in `folder` names, as short as symbolic links allow."""
    short, real = Path(os.path.normpath(folder / written)), real_path(folder / written)
    return short if real_path(short) == real else real


def real_path(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def files_under(
    folder: Path, excluded: Sequence[Patterns], problems: list[FileProblem]
) -> Iterator[Path]:
    """In order, without hidden ones. Links to folders are not followed."""

    def report(error: OSError) -> None:
        problems.append(FileProblem(printable(error.filename), 0, str(error.strerror)))

    root = folder.resolve()
    inherited = {str(folder): _ignored_from_above(root)}
    for parent, folders, files in os.walk(folder, onerror=report):
        absolute = root / os.path.relpath(parent, folder)
        ignored = inherited.pop(parent) + _patterns_in(absolute, ".gitignore")
        folders[:] = _kept(absolute, folders, [*ignored, *excluded], are_folders=True)
        inherited |= {os.path.join(parent, name): ignored for name in folders}
        for name in _kept(absolute, files, [*ignored, *excluded], are_folders=False):
            # Reading a pipe would never end, and a dangling link holds nothing.
            if os.path.isfile(path := Path(parent, name)):
                yield path


def _kept(
    parent: Path, names: list[str], layers: list[Patterns], *, are_folders: bool
) -> list[str]:
    return [
        name
        for name in sorted(names)
        if not name.startswith(".") and not _is_ignored(parent / name, layers, are_folders)
    ]


def _is_ignored(path: Path, layers: list[Patterns], is_folder: bool) -> bool:
    verdicts = (layer.verdict(path, is_folder=is_folder) for layer in reversed(layers))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _ignored_from_above(root: Path) -> list[Patterns]:
    folders = list(up_to_the_root(root))
    if not os.path.exists(folders[-1] / ".git"):
        return []
    layers = _patterns_in(folders[-1], ".git/info/exclude")
    for folder in reversed(folders[1:]):
        layers += _patterns_in(folder, ".gitignore")
    # Who names an ignored folder, such as a build's output, wants all of it checked.
    return [] if _is_ignored(root, layers, True) else layers


def _patterns_in(folder: Path, name: str) -> list[Patterns]:
    content = text_of(folder / name)
    return [patterns(folder, content.splitlines(), strict=False)] if content else []
