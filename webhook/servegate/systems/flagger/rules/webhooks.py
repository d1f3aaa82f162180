"""Webhooks of an analysis, and what Flagger's load tester makes of them."""

import re
from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Duration,
    Field,
    Problem,
    Review,
    quoted,
    rule,
    unsafe,
    violations,
)
from servegate.objects.durations import parse_duration
from servegate.platform.checks.addresses import address_unreachable
from servegate.platform.expansion.addresses import parse_url
from servegate.platform.expansion.shared_check import including
from servegate.systems.flagger.hooks import (
    CHECKS,
    GATES,
    failure_of,
    malformed,
    type_of,
    urls_in,
)
from servegate.systems.flagger.kinds import CANARY
from servegate.systems.flagger.load_commands import run_of
from servegate.systems.flagger.model import CANARY_NEEDS, Canary, Router, canary_of
from servegate.systems.flagger.queries import FAILS

_DEFAULT_TIMEOUT = "10s"
# These tasks run the program themselves, and take only its arguments.
_PROGRAMS = {"helm": "helm", "helmv3": "helm", "kubectl": "kubectl"}
_TYPES = (*GATES, *CHECKS, "post-rollout", "rollback", "event")
_COMMANDS = ("cmd", "bash", "helm", "helmv3", "kubectl")
_TASKS = (*_COMMANDS, "concord", "ngrinder")
_ALWAYS_OK = ("/gate/approve", "/gate/open", "/gate/close", "/rollback/open", "/rollback/close")
_TEST = re.compile(r"\b(grep|exit|test|pytest|newman|bats)\s|\bcurl\s++-[a-zA-Z]{0,5}f")


@rule(
    "flagger-webhook",
    since="0.2",
    on=CANARY,
    only_with=("webhooks",),
    action=Action.WARN,
    category=Category.GATE,
    reads=CANARY_NEEDS,
    fix="Correct the webhook.",
)
def flagger_webhook(review: Review) -> Iterator[Problem]:
    """Flagger cannot call a webhook: its URL, its timeout or its type is malformed.

    The CRD accepts `timeout: 30sec`, and each call then fails before it is made
    (`pkg/controller/webhook.go`).
    """
    for hook in review.derive(canary_of).webhooks:
        yield from malformed(hook["url"], failure_of(hook))
        if len(hook["timeout"].text) > 1:
            timeout = Duration("timeout", then=failure_of(hook), hours=False)
            yield from violations(review, [timeout], hook)
        if type_of(hook) not in _TYPES:
            message = f"is {type_of(hook)!r}, so the webhook is never called"
            yield Problem(hook["type"], message, f"Use one of {quoted(_TYPES)}.", type_of(hook))


@including(address_unreachable)
@rule(
    "flagger-address-unreachable",
    since="0.2",
    on=CANARY,
    action=Action.WARN,
    category=Category.MISSING,
    reads=CANARY_NEEDS,
    fix="Use the Service's name, namespace and port.",
)
def flagger_address_unreachable(review: Review) -> Iterator[Problem]:
    """A webhook, the metrics server or a load test is at a Service or a port that is not there.

    Flagger makes the call, so a host without a namespace is looked up in Flagger's own. In files, a
    Service is missed only if one with that name, or nearly, is among them.
    """
    if (server := review.spec["metricsServer"]) and review.derive(canary_of).built_in_metrics:
        yield from malformed(server, FAILS)


@rule(
    "flagger-load-tester",
    since="0.2",
    on=CANARY,
    only_with=("webhooks",),
    action=Action.WARN,
    category=Category.GATE,
    reads=CANARY_NEEDS,
    fix="Correct the webhook.",
)
def flagger_load_tester(review: Review) -> Iterator[Problem]:
    """A webhook to Flagger's load tester always fails, always passes, or tests the wrong Pods.

    A task needs `metadata`. One of the default type, `cmd`, runs in the background and answers at
    once. A `rollback` hook rolls back whenever it succeeds (`pkg/loadtester/server.go`). The load
    tester is recognised by `loadtester` in the host.
    """
    canary = review.derive(canary_of)
    for hook in canary.webhooks:
        address = parse_url(hook["url"].text)
        if address is None or "loadtester" not in address.host:
            continue
        kind, name, path = type_of(hook), hook["name"].text, address.path.rstrip("/")
        background = not path and hook["metadata"]["type"].text in ("", "cmd")
        if kind == "rollback" and (path in _ALWAYS_OK or (background and hook["metadata"])):
            message = "always succeeds, so every release is rolled back"
            yield Problem(hook["url"], message, "Use the path /rollback/check.", name)
        elif kind == "rollback" and path == "/gate/check":
            message = "succeeds once the gate is opened, which then rolls the release back"
            yield Problem(hook["url"], message, "Use the path /rollback/check.", name)
        elif kind in GATES and path in _ALWAYS_OK[1:]:
            message = f"{path} always succeeds, so the gate never holds a release"
            yield Problem(hook["url"], message, "Use the path /gate/check.", name)
        elif kind not in (*GATES, "rollback") and path in ("/gate/check", "/rollback/check"):
            message = f"a {kind} hook does not wait at {path}: a closed gate counts as a failure"
            fix = "Use a type such as confirm-promotion or rollback."
            if kind in CHECKS:
                yield Problem(hook["type"], message, fix, name)
        elif not path and kind != "event":
            yield from _task(canary, hook, review.namespace)


@rule(
    "flagger-load-command",
    since="0.3",
    on=CANARY,
    only_with=("webhooks",),
    action=Action.WARN,
    category=Category.GATE,
    reads=CANARY_NEEDS,
    fix="Correct the command.",
)
def flagger_load_command(review: Review) -> Iterator[Problem]:
    """The load tester's command cannot do its work, or outlasts its webhook.

    hey, ghz or wrk refuses its arguments or has no address, a quote is open, or a task for helm or
    kubectl repeats the program's name. The failure of a `cmd` task is only logged, so the canary
    gets no load. A `bash` task is stopped at the webhook's timeout (`pkg/loadtester`).
    """
    for hook in review.derive(canary_of).webhooks:
        address = parse_url(hook["url"].text)
        if address and "loadtester" in address.host and not address.path.rstrip("/"):
            yield from _command(hook)


def _command(hook: Field) -> Iterator[Problem]:
    task, command = hook["metadata"]["type"].text or "cmd", hook["metadata"]["cmd"]
    name, fails = hook["name"].text, failure_of(hook)
    if (program := _PROGRAMS.get(task)) and command.text.startswith(f"{program} "):
        message = f"the task runs `{program} {program}`, so {fails}"
        remedy = unsafe(command.set(command.text.removeprefix(program).lstrip()))
        yield Problem(command, message, "Give only the arguments.", name, remedy=remedy)
    if task not in ("cmd", "bash"):
        return
    fault, seconds = run_of(command.text)
    timeout = hook["timeout"].text or _DEFAULT_TIMEOUT
    if fault:
        unseen = "the load is not sent as written, and nothing reports that"
        then = fails if task == "bash" and fault.exits else unseen
        yield Problem(command, f"{fault.what}, so {then}", fault.fix, name)
    elif task == "bash" and 0 < (parse_duration(timeout) or 0) <= seconds:
        message = f"runs for {seconds:g}s, and the webhook's timeout is {timeout}, so {fails}"
        yield Problem(command, message, "Raise `timeout`, or use the type `cmd`.", name)


def _is_a_test(canary: Canary, hook: Field) -> bool:
    """Whether the webhook is a test, by its command or because nothing else checks the release."""
    deciding = [
        webhook for webhook in canary.webhooks if type_of(webhook) in (*GATES, *CHECKS, "rollback")
    ]
    alone = len(deciding) == 1 and not canary.metrics
    return alone or bool(_TEST.search(hook["metadata"]["cmd"].text))


def _task(canary: Canary, hook: Field, namespace: str) -> Iterator[Problem]:
    metadata, name, kind = hook["metadata"], hook["name"].text, type_of(hook)
    task, command = metadata["type"].text or "cmd", metadata["cmd"]
    if task not in _TASKS:
        message = f"the load tester has no task {task!r}, so {failure_of(hook)}"
        yield Problem(metadata["type"], message, f"Use one of {quoted(_TASKS)}.", name)
    elif task in _COMMANDS and not command:
        message = f"the load tester has no command to run, so {failure_of(hook)}"
        yield Problem(command, message, "Set `metadata.cmd`.", name)
    elif task == "cmd" and kind in (*GATES, *CHECKS) and _is_a_test(canary, hook):
        message = "runs in the background, so its result never fails a release"
        if _TEST.search(command.text):
            remedy = unsafe(metadata["type"].set("bash"))
            yield Problem(command, message, "Set `metadata.type: bash`.", name, remedy=remedy)
        else:
            # A load without a verdict may be all that its owner wants.
            fix = "Add a metric, or a test of the type `bash`."
            yield Problem(command, message, fix, name, action=Action.AUDIT)
    if kind not in CHECKS or canary.service["portDiscovery"].is_true:
        return
    port, apex = canary.service["port"].integer, canary.apex.text
    called = urls_in(command)
    ours = [url for url in called if url.host.split(".")[1:2] in ([], [namespace])]
    for url in ours:
        host = url.host.partition(".")[0]
        direct = canary.service["headless"].is_true
        if host in (apex, canary.canary_service) and port and url.port != port and not direct:
            message = f"calls {host!r} on port {url.port}, and that Service has only {port}"
            yield Problem(command, message, f"Use port {port}.", f"port {name}")
            return
    # Before any traffic shifts, and always without a router, the apex leads to the primary.
    old = [
        f"{apex}-primary",
        *([apex] if kind == "pre-rollout" or canary.router is Router.NONE else []),
    ]
    only_old = called and all(url in ours and url.host.partition(".")[0] in old for url in called)
    if only_old and not canary.mirrors:
        message = "calls only the primary, so the new release is not tested"
        yield Problem(command, message, f"Call {canary.canary_service!r}.", f"host {name}")
