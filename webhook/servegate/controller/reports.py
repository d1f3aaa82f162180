"""The findings of stored objects as Reports, in the form in which an audit writes them."""

import time
from collections.abc import Callable

from servegate.controller.fair_queue import Flow
from servegate.controller.stored_findings import ObjectKey, Verdict
from servegate.controller.write_queue import OURS, Evaluator, WriteQueue
from servegate.engine.cluster import Resource
from servegate.errors import InputError
from servegate.kube.client import ApiError, Client
from servegate.objects.raw import mappings, text
from servegate.reports.cluster import installed_apis, report_document


class Reports(WriteQueue[ObjectKey]):
    what = "Reports"

    def __init__(
        self, api: Client, evaluator: Evaluator, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__(api, evaluator, clock)
        # The Report resources, by whether they are namespaced.
        self._resources: dict[bool, Resource] = {}
        # The verdicts of the objects that have a Report, or are to get one.
        self._verdicts: dict[ObjectKey, Verdict] = {}
        # The uids of the objects that had a Report when we started.
        self._inherited: set[str] = set()

    def _resume(self) -> None:
        try:
            self._resources = {
                report_api.namespaced: report_api for report_api in installed_apis(self._api)[0]
            }
        except InputError as error:
            raise ApiError(404, str(error)) from None
        for resource in filter(self._api.discover, self._resources.values()):
            stored = self._api.list(resource, labels=OURS, resume=True)
            self._inherited.update(text(entry, "scope", "uid") for entry in stored)

    def _take(self, place: ObjectKey, verdict: Verdict | None) -> None:
        if verdict is None:
            # Its Report goes with it, by the owner reference.
            self._verdicts.pop(place, None)
            self._drop(place)
            return
        known = self._verdicts.get(place)
        had_one = known is not None or verdict.subject.uid in self._inherited
        self._inherited.discard(verdict.subject.uid)
        if verdict != known and (verdict.findings or had_one):
            self._verdicts[place] = verdict
            self._schedule(place)

    def _place(self, key: ObjectKey) -> ObjectKey:
        return key

    def _is_news(self, key: ObjectKey) -> bool:
        return key in self._verdicts and bool(self._verdicts[key].findings)

    def _flow(self, key: ObjectKey) -> Flow:
        return (key.namespace,)

    def _write(self, key: ObjectKey) -> None:
        if (verdict := self._verdicts.get(key)) is None:
            return
        resource = self._resources[key.resource.namespaced]
        wanted = report_document(resource, verdict.subject, verdict.findings)
        place = (resource, key.namespace, text(wanted, "metadata", "name"))
        stored = self._api.get(*place, 10)
        # The earlier results of a rule that could not be checked may still be true.
        held = [
            result
            for result in mappings(stored, "results")
            if result.get("rule") in verdict.unchecked
        ]
        if not verdict.findings:
            if not held:
                if stored:
                    self._send("DELETE", self._api.path(*place))
                del self._verdicts[key]
        elif stored is None:
            self._send("POST", self._api.path(resource, key.namespace), wanted)
        elif stored.get("results") != wanted["results"]:
            self._send("PUT", self._api.path(*place), wanted | {"metadata": stored["metadata"]})
