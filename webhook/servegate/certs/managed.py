"""A serving certificate from our own CA.

Replicas share only the CAs, through the Secret. Each signs a leaf of its own, which is never
stored, so a leaf's rotation needs no agreement.
"""

import base64
import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import inf

from servegate.certs.authorities import PEM_BLOCK, Authorities, authorities_in
from servegate.certs.checks import expiry_of, moment
from servegate.certs.issue import CA_LIFETIME, LEAF_LIFETIME, KeyPair, issue_ca, issue_leaf
from servegate.engine.cluster import Resource
from servegate.engine.kinds import SECRET
from servegate.errors import InputError
from servegate.identity import CA_SECRET, NAME, service_host
from servegate.kube.client import ApiError, Client
from servegate.kube.registration import CONFIGURATIONS, generation_to_reload, publish, reload
from servegate.objects.raw import Json, mappings, text

log = logging.getLogger(__name__)

_PATIENCE = 10
_ATTEMPTS = 5
# An API server must have finished compiling what it held before a change, which takes milliseconds.
_SECONDS_BEFORE_RELOAD = 2
_NOT_INSTALLED = " (apply the manifests again, or give --tls-cert and --tls-key)"


@dataclass(frozen=True)
class Lifetimes:
    ca: timedelta = CA_LIFETIME
    leaf: timedelta = LEAF_LIFETIME

    @property
    def seconds_between_looks(self) -> float:
        return min(30, min(self.ca, self.leaf).total_seconds() / 20)

    @property
    def seconds_to_spread(self) -> float:
        """How long a new CA is published before it signs, so that every API server has it."""
        return min(300, self.ca.total_seconds() / 10)


def _with_cas_of(configuration: Json | None, bundle: bytes) -> bytes:
    """The configuration's CAs, in their order, followed by those of `bundle` that it lacks."""
    webhooks = mappings(configuration, "webhooks")
    stored = (base64.b64decode(text(webhook, "clientConfig", "caBundle")) for webhook in webhooks)
    blocks = (
        block.strip() + b"\n" for pem in (*stored, bundle) for block in PEM_BLOCK.findall(pem)
    )
    return b"".join(dict.fromkeys(blocks))


class ManagedCertificate:
    def __init__(self, api: Client, namespace: str, lifetimes: Lifetimes) -> None:
        self._api, self._namespace, self._lifetimes = api, namespace, lifetimes
        self.authorities: Authorities | None = None
        self.leaf: KeyPair | None = None
        self._signer: KeyPair | None = None
        # The bundle that the configurations were last seen to hold, and since when.
        self._published = (b"", 0.0)
        # Whether Pods of an earlier template are left, which may serve another CA's certificate.
        self.keep_other_cas = False
        # For each configuration, the generation that API servers are to read again, and when.
        self._reloads: dict[Resource, tuple[str, float]] = {}

    @property
    def next_reload(self) -> float:
        """The monotonic time by which to call `refresh` again."""
        return min((due for _, due in self._reloads.values()), default=inf)

    def refresh(self) -> None:
        """Bring Secret, caBundle and leaf up to date. Raises InputError with the cause."""
        try:
            for attempts_left in reversed(range(_ATTEMPTS)):
                try:
                    return self._agree_and_publish()
                except ApiError as error:
                    if error.status != 409 or not attempts_left:
                        hint = _NOT_INSTALLED if error.status in (403, 404) else ""
                        cause = f"cannot keep the CA and caBundle: {error}{hint}"
                        raise InputError(cause) from None
        finally:
            # Renew even while the Secret is out of reach: the CA that we know is still trusted.
            self._renew_leaf()

    def _agree_and_publish(self) -> None:
        # Read before the Secret, so that we never replace a bundle with an older one.
        stored = {
            resource: self._api.get(resource, "", NAME, _PATIENCE) for resource in CONFIGURATIONS
        }
        self.authorities = self._agree()
        bundle = self.authorities.bundle
        for resource, configuration in stored.items():
            wanted = _with_cas_of(configuration, bundle) if self.keep_other_cas else bundle
            if configuration and publish(
                self._api, resource, configuration, self._namespace, wanted
            ):
                self._published = (b"", 0.0)
                log.info("wrote the caBundle of %s", resource)
            else:
                self._reload_when_due(resource, configuration or {})
        if self._published[0] != bundle:
            self._published = (bundle, time.monotonic())

    def _reload_when_due(self, resource: Resource, configuration: Json) -> None:
        waiting, due = self._reloads.pop(resource, ("", inf))
        if not (generation := generation_to_reload(configuration, self._namespace)):
            return
        if generation != waiting:
            due = time.monotonic() + _SECONDS_BEFORE_RELOAD
        if time.monotonic() < due:
            self._reloads[resource] = (generation, due)
        else:
            reload(self._api, resource, generation)

    def _agree(self) -> Authorities:
        """The Secret's CAs, after the step that is due. If two replicas write, one gets a 409."""
        secret = self._api.get(SECRET, self._namespace, CA_SECRET, _PATIENCE)
        try:
            stored = authorities_in(secret)
        except InputError as error:
            place = f"{self._namespace}/{CA_SECRET}"
            raise InputError(f"cannot use the Secret {place}: {error}") from None
        # A Secret that a re-apply has emptied gets back the CAs that are in use.
        known = stored or self.authorities or Authorities(issue_ca(self._lifetimes.ca))
        bundle, since = self._published
        left = (expiry_of(known.current.certificate) - datetime.now(UTC)).total_seconds()
        spread = time.monotonic() - since >= min(self._lifetimes.seconds_to_spread, left)
        trusted = spread and bundle == known.bundle
        wanted = known.advanced(self._lifetimes.ca, next_is_trusted=trusted)
        if wanted != stored:
            body = (secret or {"metadata": {"name": CA_SECRET}}) | {"data": wanted.as_data()}
            path = self._api.path(SECRET, self._namespace, CA_SECRET if secret else "")
            self._api.request("PUT" if secret else "POST", path, body=body, patience=_PATIENCE)
            until = moment(expiry_of(wanted.current.certificate))
            successor = ", and its successor" if wanted.next else ""
            log.info("stored the CA, valid until %s%s", until, successor)
        return wanted

    def _renew_leaf(self) -> None:
        if self.authorities is None:
            return
        ca, lifetime, now = self.authorities.current, self._lifetimes.leaf, datetime.now(UTC)
        limit = expiry_of(ca.certificate)
        if self.leaf and self._signer == ca:
            expiry = expiry_of(self.leaf.certificate)
            if expiry - now > lifetime / 2 or expiry >= limit:
                return
        if limit > now:
            # The other two are for `kubectl port-forward`, and for a webhook given by URL.
            hosts = [service_host(self._namespace), "localhost", "127.0.0.1"]
            self.leaf, self._signer = issue_leaf(ca, hosts, lifetime), ca
