"""Running the user's own kustomize, kubectl or helm."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from servegate.documents.read import Document, read_text
from servegate.run.repository.units import BuildError

_LONGEST_CAUSE = 300


def build_with(command: Sequence[str | Path], scratch: Path, seconds: float) -> list[Document]:
    """The objects that a command prints. It has no cluster, no plugins and no git."""
    name = str(command[0])
    program = shutil.which(name)
    if program is None:
        raise BuildError(f"{name} is not installed")
    without = {
        "KUBECONFIG": os.devnull,
        "HELM_PLUGINS": str(scratch / "no-plugins"),
        "GIT_ALLOW_PROTOCOL": "none",
    }
    try:
        # In our own working folder, from which version managers choose the release.
        with subprocess.Popen(
            [program, *command[1:]],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | without,
            start_new_session=True,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                output, complaints = process.communicate(timeout=seconds)
            except subprocess.TimeoutExpired:
                _end(process)
                raise BuildError(f"{name} took more than {seconds:g} s") from None
    except OSError as error:
        raise BuildError(f"{program} cannot be run: {error.strerror}") from None
    if process.returncode:
        raise BuildError(f"{name}: {_cause(complaints) or f'exit status {process.returncode}'}")
    return _documents(output, name)


def _end(process: "subprocess.Popen[str]") -> None:
    """With its children: the program may be a script, and they would hold the pipes open."""
    if os.name == "posix":
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _documents(output: str, name: str) -> list[Document]:
    # Helm and Kubernetes take the last of two equal keys, and charts rely on that.
    inputs = read_text(output, repeats=True)
    for problem in inputs.problems:
        if not problem.cause.startswith("not a Kubernetes object"):
            raise BuildError(f"line {problem.line} of what {name} prints: {problem.cause}")
    return inputs.documents


def _cause(complaints: str) -> str:
    """The error, without the warnings before it and the advice after it."""
    lines = complaints.strip().splitlines()
    start = next((n for n, line in enumerate(lines) if line.lower().startswith("error")), 0)
    error = " ".join("\n".join(lines[start:]).partition("\n\n")[0].split())
    # kustomize tells each level that it went through, and each thing that it tried, then the cause.
    error = re.split(r"^[Ee]rror: |recursed accumulation of path |must resolve to a file: ", error)[
        -1
    ]
    return error if len(error) <= _LONGEST_CAUSE else f"... {error[-_LONGEST_CAUSE:]}"
