"""Status 1 means "denied", so nothing else may end with it."""

import os
import signal
import subprocess

import pytest

from lab.webhook import COMMAND
from tests.support.command import commands, run
from tests.support.engine import ROOT

DENIED = ["check", ROOT / "examples/seldon/three-shadows.yaml"]
needs_a_full_disk = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")


def ending(arguments, stdout, stderr=subprocess.PIPE):
    result = subprocess.run([COMMAND, *arguments], stdout=stdout, stderr=stderr, text=True)
    return result.returncode, result.stderr


@needs_a_full_disk
@pytest.mark.parametrize("arguments", [DENIED, ["--version"]])
def test_a_full_disk(arguments):
    with open("/dev/full", "w") as full:
        said = "servegate: cannot finish the output: No space left on device\n"
        assert ending(arguments, full) == (2, said)


@needs_a_full_disk
def test_a_full_disk_under_the_error_message_too():
    with open("/dev/full", "w") as full:
        assert ending(["no-such-command"], full, full) == (2, None)


@pytest.mark.parametrize("arguments", [DENIED, ["--version"]])
def test_a_closed_pipe(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        assert ending(arguments, pipe) == (141, "")


def test_ctrl_c():
    with subprocess.Popen(
        [COMMAND, "check", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell's background job inherits SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # More than a pipe holds, so the command is reading by the time this returns.
        process.stdin.write(b"#" * 2**21)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_no_summary_of_a_command_is_cut_short():
    for path in {path[:-1] for path, _ in commands()}:
        listed = run(*path, "--help").stdout.partition("Commands:")[2]
        assert listed
        assert "..." not in listed
