"""The options of every command that talks to a cluster."""

import functools
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from servegate.cli.printing import complain
from servegate.engine.cluster import Unreadable
from servegate.kube.throttle import DEFAULT_BURST, DEFAULT_QPS, Throttle, describe_loss
from servegate.results import Exit

if TYPE_CHECKING:
    from servegate.kube.client import Client


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


class ClusterAccess(NamedTuple):
    kubeconfig: str | None
    context: str | None
    qps: float
    burst: int

    def client(self) -> "Client":
        # Imported here, so that `servegate --help` does not load the Kubernetes client.
        from servegate.kube.client import Client
        from servegate.kube.connection import connect

        return Client(connect(self.kubeconfig, self.context), Throttle(self.qps, self.burst))

    @contextmanager
    def session(self, *, tell_time_lost: bool = True) -> Iterator["Client"]:
        """For a command that ends: logs go to stderr, and a failed call ends it with status 3."""
        api, handler, log = self.client(), _ToStderr(), logging.getLogger("servegate")
        log.addHandler(handler)
        try:
            yield api
        except Unreadable as error:
            complain(str(error))
            raise SystemExit(Exit.INCOMPLETE) from None
        finally:
            log.removeHandler(handler)
            api.close()
            if tell_time_lost and (loss := describe_loss(api.throttle.seconds_lost)):
                complain(loss)


def _finite(_context: click.Context, _option: click.Parameter, value: float) -> float:
    if not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a number of calls")
    return value


def options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --kubeconfig, --context, --qps and --burst; the command takes them as `access`."""

    @click.option(
        "--kubeconfig",
        type=click.Path(dir_okay=False),
        help="Default: $KUBECONFIG, then ~/.kube/config, then the Pod's ServiceAccount.",
    )
    @click.option("--context", help="The kubeconfig context to use.")
    @click.option(
        "--qps",
        type=click.FloatRange(0, min_open=True),
        metavar="N",
        default=DEFAULT_QPS,
        show_default=True,
        callback=_finite,
        help="API calls a second, on average.",
    )
    @click.option(
        "--burst",
        type=click.IntRange(1, 10**9),
        metavar="N",
        default=DEFAULT_BURST,
        show_default=True,
        help="API calls before --qps applies.",
    )
    @functools.wraps(command)
    def with_access(**arguments: Any) -> None:
        access = ClusterAccess(*(arguments.pop(name) for name in ClusterAccess._fields))
        command(access=access, **arguments)

    return with_access
