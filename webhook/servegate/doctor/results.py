"""What a check of the doctor says."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from servegate.run.report import Exit


class Status(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    UNKNOWN = "unknown"  # we may not look


class Result(NamedTuple):
    status: Status
    message: str
    fix: str = ""


REAPPLY = "Run `helm upgrade --install`, or apply manifests/install.yaml, again."


def exit_status(results: Iterable[Result]) -> Exit:
    statuses = {result.status for result in results}
    if Status.FAIL in statuses:
        return Exit.DENIED
    return Exit.INCOMPLETE if Status.UNKNOWN in statuses else Exit.CLEAN
