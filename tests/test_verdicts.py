"""Inputs on which a verdict was once wrong, through the installed command.

Each folder's `case.json` has the command, what is right, and what to expect of the run.
"""

import json
import os
import shlex
import subprocess

import pytest

from lab.webhook import COMMAND
from tests.support.engine import ROOT

CASES = sorted((ROOT / "tests/verdicts").glob("*/case.json"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_verdict(path):
    case = json.loads(path.read_text())
    arguments = [COMMAND, *shlex.split(case["command"])[1:]]
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(arguments, cwd=path.parent, **merged) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert "Traceback" not in output
    if "exit" in case:
        assert os.waitstatus_to_exitcode(status) == case["exit"], output
    assert [words for words in case.get("says", []) if words not in output] == []
    unwanted = case.get("never_says", []) + case.get("absent", [])
    assert [words for words in unwanted if words in output] == []
    if "peak_mib" in case:
        assert usage.ru_maxrss / 1024 < case["peak_mib"]
