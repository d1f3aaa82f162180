"""What our rewrites mean for objects that a GitOps tool keeps in step with Git."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any, NamedTuple

from servegate.documents.parse import Parsed, parse
from servegate.engine.authoring import (
    ANY_CONFIG_MAP,
    Action,
    Answer,
    Category,
    Json,
    Problem,
    Review,
    Stage,
    annotations_of,
    dig,
    kind_of,
    labels_of,
    mapping,
    mappings,
    name_of,
    rule,
    sequence,
    text,
)
from servegate.platform.gitops import (
    APPLICATION,
    APPLICATION_NEEDS,
    COMPARE_OPTIONS,
    TRACKING,
    application_of,
    config_map,
    settings_of,
)
from servegate.systems.catalog import ADMITTED

_AFTER_EVERY_MUTATION = 1000
_REWRITTEN = tuple(resource for resource in ADMITTED if resource.rewritten)
_MANAGERS = ("argocd-controller", "argocd-application-controller")
_FLAGS = "argocd-cmd-params-cm"
_SERVER_SIDE_APPLY = "ServerSideApply=true"
_OUT_OF_SYNC = "rewritten, so Argo CD will show it as OutOfSync"
_JQ_PATH = re.compile(r"[\s(]*((?:\.\w+\??|\.?\[\d*\]\??)*)")


class _Change(NamedTuple):
    path: tuple[str | int, ...]
    # The field is new, and not one that the manifest gives another value.
    added: bool = False


@rule(
    "argocd-compare-options",
    since="0.1",
    on=_REWRITTEN,
    action=Action.WARN,
    category=Category.INVALID,
    stage=Stage.MUTATE,
    reads=(*APPLICATION_NEEDS, ANY_CONFIG_MAP),
    order=_AFTER_EVERY_MUTATION,
    fix="Annotate its Application with `argocd.argoproj.io/compare-options:"
    " ServerSideDiff=true,IncludeMutationWebhook=true`, or run `servegate fix --write`.",
)
def argocd_compare_options(review: Review) -> Iterator[Problem]:
    """servegate changed a field that Argo CD compares with Git.

    By default Argo CD compares the two by itself, so it shows the object as OutOfSync for ever.
    A field that servegate only adds is no difference to it, except inside a list under
    `ServerSideApply=true`.

    It is silent once the Application has `ServerSideDiff=true`, `argocd-cmd-params-cm` has
    `controller.diff.server.side: "true"`, or `ignoreDifferences` covers the change. Where that
    ConfigMap may not be read, or files name no Application but by their namespace, this is only
    recorded. An Application in another cluster is not seen.
    """
    if review.object is review.submitted:
        return
    tracked = _tracked(review.object)
    if not tracked and review.cluster.has_seen_all(APPLICATION):
        return
    application = application_of(review)
    changes = _compared(review, application)
    if not changes or not (tracked or application):
        return
    if application is None:
        unless = ", unless its Application, which is not seen here, compares on the server"
        yield Problem(review.spec, _OUT_OF_SYNC + unless, action=Action.WARN)
    else:
        yield from _unless_told_otherwise(review, application, changes, tracked=tracked)


def _unless_told_otherwise(
    review: Review, application: Json, changes: list[_Change], *, tracked: bool
) -> Iterator[Problem]:
    """The ConfigMaps come last, since each costs the webhook a call."""
    options = _options(application, COMPARE_OPTIONS)
    may_use_server = "ServerSideDiff=false" not in options
    if may_use_server and "ServerSideDiff=true" in options:
        return
    ignores = [
        difference
        for difference in mappings(application, "spec", "ignoreDifferences")
        if _is_of_kind(review, text(difference, "group"), text(difference, "kind"))
        and text(difference, "name") in ("", review.name)
        and text(difference, "namespace") in ("", review.namespace)
    ]
    if _cover(ignores, changes):
        return
    flags = config_map(review, application, _FLAGS)
    if (
        may_use_server
        and text(flags.object, "data", "controller.diff.server.side").lower() == "true"
    ):
        return
    if _cover([*ignores, *_ignored_everywhere(review, application)], changes):
        return
    message, action = f"{_OUT_OF_SYNC} in Application {name_of(application)!r}", Action.WARN
    if flags.answer in (Answer.UNREADABLE, Answer.NOT_SUPPLIED):
        message += f", unless its ConfigMap `{_FLAGS}`, which is not seen here, says otherwise"
        if flags.answer is Answer.UNREADABLE or not tracked:
            action = Action.AUDIT
    yield Problem(review.spec, message, action=action)


def _tracked(obj: Json) -> bool:
    # Argo CD's older tracking label, app.kubernetes.io/instance, is also on all that Helm installs.
    return (
        TRACKING in annotations_of(obj)
        or "argocd.argoproj.io/instance" in labels_of(obj)
        or any(text(writer, "manager") in _MANAGERS for writer in _writers(obj))
    )


def _writers(obj: Json) -> list[Json]:
    return mappings(obj, "metadata", "managedFields")


def _options(obj: Json, annotation: str) -> list[str]:
    return [option.strip() for option in text(annotations_of(obj), annotation).split(",")]


def _compared(review: Review, application: Json | None) -> list[_Change]:
    """Our changes that Argo CD's own comparison sees."""
    obj = review.submitted
    writers = _writers(obj)
    whole_lists = (
        _SERVER_SIDE_APPLY in sequence(application, "spec", "syncPolicy", "syncOptions")
        or _SERVER_SIDE_APPLY in _options(obj, "argocd.argoproj.io/sync-options")
        or (
            application is None
            and any(
                text(writer, "manager") in _MANAGERS and text(writer, "operation") == "Apply"
                for writer in writers
            )
        )
    )

    def is_seen(change: _Change) -> bool:
        keys = [f"f:{key}" for key in takewhile(lambda step: isinstance(step, str), change.path)]
        if change.added and not (whole_lists and len(keys) < len(change.path)):
            return False
        # What we added earlier comes back to us in an update, and has no manager.
        return not writers or any(dig(writer, "fieldsV1", *keys) is not None for writer in writers)

    return list(filter(is_seen, _changes(obj, review.object, ())))


def _changes(was: Any, now: Any, path: tuple[str | int, ...]) -> Iterator[_Change]:
    if was == now:
        return
    if isinstance(was, dict) and isinstance(now, dict):
        yield from (_Change((*path, key), added=True) for key in now if key not in was)
        for key, value in was.items():
            yield from _changes(value, now.get(key), (*path, key))
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for index, pair in enumerate(zip(was, now, strict=True)):
            yield from _changes(pair[0], pair[1], (*path, index))
    # From a list we take only what we put there.
    elif not (isinstance(was, list) and isinstance(now, list) and len(now) < len(was)):
        yield _Change(path, added=was is None)


def _is_of_kind(review: Review, group: str, kind: str) -> bool:
    own = kind_of(review.object)
    return fnmatchcase(own.group, group) and fnmatchcase(own.name, kind)


def _ignored_everywhere(review: Review, application: Json) -> Iterator[Json]:
    """The entries of `argocd-cm` for this kind, in both of its forms."""
    settings, key = mapping(settings_of(review, application), "data"), "resource.customizations"
    for suffix in ("all", "_".join(kind_of(review.object))):
        yield _yaml(text(settings, f"{key}.ignoreDifferences.{suffix}"))
    for pattern, customized in _yaml(text(settings, key)).items():
        group, _, kind = pattern.rpartition("/")
        if _is_of_kind(review, group, kind):
            yield _yaml(text(customized, "ignoreDifferences"))


def _yaml(content: str) -> Json:
    first = next(parse(content, repeats=True), None)
    return mapping(first.value) if isinstance(first, Parsed) else {}


def _cover(ignores: list[Json], changes: list[_Change]) -> bool:
    ignored = [steps for ignore in ignores for steps in _ignored_paths(ignore)]
    return all(
        any(
            all(step in ("", str(own)) for step, own in zip(steps, change.path, strict=False))
            for steps in ignored
        )
        for change in changes
    )


def _ignored_paths(entry: Json) -> Iterator[list[str]]:
    """An empty step is any index. Of a jq expression only the plain path at its start is read."""
    for pointer in filter(None, map(text, sequence(entry, "jsonPointers"))):
        yield pointer.split("/")[1:]
    for expression in filter(None, map(text, sequence(entry, "jqPathExpressions"))):
        for part in expression.split(","):
            plain = _JQ_PATH.match(part)
            yield [
                "".join(groups)
                for groups in re.findall(r"(\w+)|\[(\d*)\]", plain[1] if plain else "")
            ]
    if any(manager in _MANAGERS for manager in sequence(entry, "managedFieldsManagers")):
        yield []
