"""One review, from bytes to bytes."""

from dataclasses import dataclass
from typing import NamedTuple

from servegate.admission.request import Request, parse_request
from servegate.admission.response import respond
from servegate.engine.cluster import Cluster
from servegate.engine.evaluate import Engine
from servegate.engine.findings import Finding
from servegate.engine.objects import Json
from servegate.engine.registration import remarks_on
from servegate.engine.rule import Review, Stage
from servegate.engine.settings import Policy
from servegate.rules.registry import built_in_triggers


class Decision(NamedTuple):
    stage: Stage
    request: Request
    findings: list[Finding]
    patched: bool
    response: bytes


@dataclass(frozen=True)
class Webhook:
    engine: Engine
    policy: Policy

    def decide(self, stage: Stage, body: bytes, cluster: Cluster) -> Decision:
        """Raises BadReview. Has no effects, so a caller may abandon it and start over."""
        request = parse_request(body)
        findings: list[Finding] = []
        patch: list[Json] = []
        if request.object is not None:
            settings = self.policy.settings_for(request.namespace, cluster)
            review = Review(request.object, request.old, request.namespace, cluster, settings)
            if stage is Stage.MUTATE:
                outcome = self.engine.mutate(review)
                findings, patch = outcome.findings, outcome.patch
            else:
                findings = self.engine.validate(review) + remarks_on(review, built_in_triggers())
        return Decision(stage, request, findings, bool(patch), respond(request, findings, patch))
