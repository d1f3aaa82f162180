"""Whether a container fails, or is only starting, by what the kubelet says of it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from servegate.objects.raw import Json, dig, integer, mapping, name_of, sequence, text
from servegate.platform.status.causes import (
    Cause,
    Log,
    Rank,
    Reason,
    brief,
    facts,
    kubectl,
    last_lines,
)
from servegate.platform.status.parts import last_seen, times_seen
from servegate.platform.status.progress import conditions_of, duration, moment, said_by

_STARTING = ("", "ContainerCreating", "PodInitializing")
_BAD_IMAGE = (
    *("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"),
    *("ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"),
)
# After a run this long the kubelet forgets its back-off, and so do we.
STEADY_SECONDS = 600
# How a process ends when the kubelet stops it: by its own handler, SIGKILL or SIGTERM.
_SIGNALLED = (137, 143)
_STOPPED = (0, *_SIGNALLED)
# A server that is still loading refuses the connection or answers 5xx. These do not pass with time.
_WRONG_REQUEST = re.compile(r"statuscode: 40[1345]\b|executable file not found")
_KILLING_PROBES = {"Liveness": Reason.LIVENESS_PROBE, "Startup": Reason.STARTUP_PROBE}


class Container(NamedTuple):
    pod: Json
    spec: Json
    status: Json
    # An init container that is meant to end.
    runs_once: bool
    # The Pod's Warning Events, newest first. They are read only when something is wrong.
    events: Callable[[], list[Json]]
    namespace: str
    now: float

    @property
    def name(self) -> str:
        return text(self.status, "name")

    @property
    def title(self) -> str:
        return f"{'init ' * self.runs_once}container {self.name!r}"

    @property
    def image(self) -> str:
        return text(self.spec, "image") or text(self.status, "image")

    @property
    def restarts(self) -> int:
        return integer(self.status, "restartCount") or 0

    @property
    def is_running(self) -> bool:
        return "running" in mapping(self.status, "state")

    @property
    def uptime(self) -> float:
        started = moment(self.status, "state", "running", "startedAt")
        return max(self.now - started, 0) if started else 0

    def own_events(self) -> list[Json]:
        return [
            event
            for event in self.events()
            if text(event, "involvedObject", "fieldPath").endswith(f"{{{self.name}}}")
            or not text(event, "involvedObject", "fieldPath")
        ]

    def probe_failures(self, probe: str) -> list[Json]:
        return [
            event
            for event in self.own_events()
            if text(event, "message").startswith(f"{probe} probe ")
        ]

    def cause(self, message: str, reason: Reason, *, blocks: bool, **evidence: object) -> Cause:
        return Cause(
            f"Pod {name_of(self.pod)}",
            f"{self.title} {message}",
            reason,
            Rank.FAILURE if blocks else Rank.SYMPTOM,
            evidence=facts(**evidence, image=self.image, restarts=self.restarts or None),
            command=kubectl(self.namespace, "describe", "pod", name_of(self.pod)),
        )

    def with_log(self, cause: Cause, *, previous: bool) -> Cause:
        log = Log(name_of(self.pod), self.name, previous)
        return cause._replace(log=log, command=log.command(self.namespace))


def container_cause(
    container: Container, patience: float, downloaders: Sequence[str]
) -> Cause | None:
    state = mapping(container.status, "state")
    waiting = mapping(state, "waiting")
    if container.runs_once and integer(state, "terminated", "exitCode") == 0:
        return None
    if text(waiting, "reason") not in (*_STARTING, "CrashLoopBackOff", "RunContainerError"):
        return _cannot_start(container, waiting)
    ended = _ended(container, downloads=container.name.endswith(tuple(downloaders)))
    unready = None if ended and ended.blocks else _unready(container, patience)
    return unready if unready and (unready.blocks or not ended) else ended


def _cannot_start(container: Container, waiting: Json) -> Cause:
    if text(waiting, "reason") not in _BAD_IMAGE:
        said = brief(text(waiting, "message") or text(waiting, "reason"))
        return container.cause(f"cannot start: {said}", Reason.CONFIGURATION, blocks=True)
    # While the kubelet backs off, only an Event has the registry's answer.
    answers = [
        text(event, "message")
        for event in container.own_events()
        if event.get("reason") == "Failed"
    ]
    answer = max([text(waiting, "message"), *answers], key=len)
    message = f"cannot pull its image {container.image}"
    cause = container.cause(message, Reason.IMAGE, blocks=True)
    return cause._replace(evidence=facts(state=text(waiting, "reason"), error=answer))


def _ended(container: Container, *, downloads: bool) -> Cause | None:
    """One failure is a symptom. A second blocks, until a run has well outlasted the last one."""
    just_ended = mapping(container.status, "state", "terminated")
    ended = just_ended or mapping(container.status, "lastState", "terminated")
    waiting = mapping(container.status, "state", "waiting")
    # The kubelet restarts a container at once the first time, and backs off only after that.
    backs_off = text(waiting, "reason") not in _STARTING
    if not ended:
        return _cannot_start(container, waiting) if backs_off else None
    if container.uptime > STEADY_SECONDS:
        return None
    started, finished = moment(ended, "startedAt"), moment(ended, "finishedAt")
    lasted = finished - started if started and finished else 0
    failures = container.restarts + (not container.is_running)
    recovered = container.uptime > 2 * lasted + 10
    # `Unknown` is what a restart of the node leaves behind.
    repeats = failures > 1 and lasted < STEADY_SECONDS and text(ended, "reason") != "Unknown"
    is_final = text(container.pod, "status", "phase") == "Failed"
    blocks = is_final or backs_off or (repeats and not recovered)

    code, last_words = integer(ended, "exitCode") or 0, last_lines(text(ended, "message"))
    if text(ended, "reason") == "OOMKilled":
        limit = dig(container.spec, "resources", "limits", "memory")
        verb = "runs" if blocks else "ran"
        message = f"{verb} out of memory (OOMKilled, status {code})"
        cause = container.cause(
            message, Reason.OUT_OF_MEMORY, blocks=blocks, memory_limit=limit or "none"
        )
    elif killed := _killed_by_probe(container, code, started, blocks=blocks):
        cause = killed
    else:
        message = f"{'exits' if blocks else 'exited'} with status {code}"
        if text(ended, "reason") in ("StartError", "ContainerCannotRun"):
            message = f"cannot run its command: {brief(text(ended, 'message'))}"
            return container.cause(message, Reason.CRASH, blocks=blocks)
        if downloads:
            message = f"{'cannot' if blocks else 'failed to'} download the model"
        elif not code:
            message += ", though it must keep running"
        message += f": {brief(last_words[-1])}" if last_words else ""
        reason = Reason.DOWNLOAD_FAILED if downloads else Reason.CRASH
        cause = container.cause(message, reason, blocks=blocks)
    if not blocks and container.is_running:
        since = "is ready again" if container.status.get("ready") is True else "is starting again"
        cause = cause._replace(message=f"{cause.message}; it {since}")
    cause = cause._replace(log_lines=last_words if len(last_words) > 1 else ())
    return container.with_log(cause, previous=not just_ended)


def _killed_by_probe(
    container: Container, code: int, started: float, *, blocks: bool
) -> Cause | None:
    verb = "is" if blocks else "was"
    for name, reason in _KILLING_PROBES.items():
        probe, failures = mapping(container.spec, f"{name.lower()}Probe"), []
        if probe:
            failures = container.probe_failures(name)
        enough = sum(map(times_seen, failures)) >= (integer(probe, "failureThreshold") or 3)
        # The kubelet drops Events that repeat, so the newest may be of an earlier run.
        if enough and (
            code in _STOPPED or last_seen(failures[0]) >= started + _allowance(probe) / 2
        ):
            message = f"{verb} killed by its {name.lower()} probe"
            return container.cause(
                message, reason, blocks=blocks, probe=_probe(probe), result=_result(failures[0])
            )
    if code in _SIGNALLED and (probe := mapping(container.spec, "livenessProbe")):
        message = f"{verb} killed (status {code}), probably by its liveness probe"
        return container.cause(message, Reason.LIVENESS_PROBE, blocks=blocks, probe=_probe(probe))
    return None


def _unready(container: Container, patience: float) -> Cause | None:
    if container.status.get("ready") is True or not container.is_running:
        return None
    uptime = container.uptime
    if container.runs_once:
        cause = container.cause(f"has run for {duration(uptime)}", Reason.NOT_READY, blocks=False)
        return container.with_log(cause, previous=False) if uptime > patience else None
    # Until a startup probe has passed or killed the container, it is within its allowance.
    starting = "startupProbe" in container.spec and container.status.get("started") is not True
    name = "Startup" if starting else "Readiness"
    probe, failures = (
        mapping(container.spec, f"{name.lower()}Probe"),
        container.probe_failures(name),
    )
    changed = moment(conditions_of(container.pod).get("Ready", {}), "lastTransitionTime")
    was_ready = bool(failures and uptime) and changed > container.now - uptime + 1
    # A model server answers 404 for a model that it has not loaded yet.
    hopeless = "/models/" not in text(probe, "httpGet", "path") and any(
        _WRONG_REQUEST.search(text(event, "message"))
        and times_seen(event) >= (integer(probe, "failureThreshold") or 3)
        for event in failures[:1]
    )
    allowed = _allowance(mapping(container.spec, "startupProbe")) + max(_allowance(probe), patience)
    blocks = not starting and (was_ready or hopeless or uptime > allowed)
    if not (blocks or failures):
        return None
    message = f"fails its {name.lower()} probe" if probe else "runs, but is not ready"
    if not blocks:
        message = f"is starting, and has not passed its {name.lower()} probe yet"
    cause = container.cause(
        message,
        Reason.NOT_READY,
        blocks=blocks,
        probe=_probe(probe),
        result=_result(failures[0]) if failures else "",
        running_for=duration(uptime),
    )
    return container.with_log(cause, previous=False)


def _allowance(probe: Json) -> float:
    """The seconds from a container's start until the probe has failed as often as it may."""
    if not probe:
        return 0
    period, tries = integer(probe, "periodSeconds") or 10, integer(probe, "failureThreshold") or 3
    return (integer(probe, "initialDelaySeconds") or 0) + period * tries


def _probe(probe: Json) -> str:
    if request := mapping(probe, "httpGet"):
        action = f"GET :{request.get('port')}{text(request, 'path')}"
    elif command := sequence(probe, "exec", "command"):
        action = " ".join(map(str, command))
    elif port := dig(probe, "tcpSocket", "port") or dig(probe, "grpc", "port"):
        action = f"{'gRPC' if 'grpc' in probe else 'TCP'} :{port}"
    else:
        return ""
    period, tries = integer(probe, "periodSeconds") or 10, integer(probe, "failureThreshold") or 3
    return f"{action}, every {duration(period)}, failureThreshold {tries}"


def _result(event: Json) -> str:
    return text(event, "message").partition(":")[2].strip() or said_by(event)
