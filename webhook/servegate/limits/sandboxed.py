"""The program in a sandbox. A forked child does the work, so that a dead one is soon replaced."""

import os
import pickle
import resource
import select
import signal
import sys
import time

from servegate.limits.usage import MOST_BYTES, mapped_bytes
from servegate.policy import cel


def _answer(answer: object) -> None:
    sys.stdout.buffer.write(pickle.dumps(answer))
    sys.stdout.buffer.flush()


def _serve() -> None:
    if mapped := mapped_bytes():
        resource.setrlimit(resource.RLIMIT_AS, (mapped + MOST_BYTES,) * 2)
    while True:
        try:
            seconds, request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        started, result, error = time.process_time(), None, None
        # Nothing handles this timer's signal, so it ends the process.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        work, arguments = pickle.loads(request)
        try:
            result = work(*arguments)
        except MemoryError:
            raise
        except Exception as raised:
            error = raised
        signal.setitimer(signal.ITIMER_PROF, 0)
        _answer((result, error, time.process_time() - started))


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    cel.load()
    # A child is forked only for a request, so that each death answers one.
    while select.select([sys.stdin], [], [])[0]:
        if (child := os.fork()) == 0:
            try:
                _serve()
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(child, 0)[1] == 0:
            return
        _answer(None)


if __name__ == "__main__":
    main()
