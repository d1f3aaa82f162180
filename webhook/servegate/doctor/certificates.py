"""Whether the API server trusts what servegate serves, and for how long."""

import base64
import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from servegate.certs.authorities import authorities_in
from servegate.certs.checks import certificates_in, check_dates, check_host, check_key, moment
from servegate.certs.issue import KeyPair
from servegate.doctor.installation import Installation
from servegate.doctor.results import REAPPLY
from servegate.engine.kinds import SECRET
from servegate.errors import InputError
from servegate.identity import CA_SECRET, service_host
from servegate.objects.raw import Json, mappings, text
from servegate.objects.wording import counted
from servegate.platform.doctor_types import Result, Status

_SOON = timedelta(days=14)


def certificates(install: Installation) -> Iterator[Result]:
    name = CA_SECRET if install.own_ca else _mounted_secret(install)
    if not name:
        message = "--tls-cert names a file that comes from no Secret"
        yield Result(Status.UNKNOWN, message, f"servegate checks it itself: see {install.logs}.")
        return
    source = f"Secret {install.namespace}/{name}"
    if install.own_ca:
        fix = f"A running servegate sees to this within seconds. See why not in {install.logs}."
    else:
        fix = f"Put a certificate for {service_host(install.namespace)} in {source}, with its key."
    secret = install.api.get(SECRET, install.namespace, name)
    if secret is None:
        yield Result(Status.FAIL, f"there is no {source}", REAPPLY if install.own_ca else fix)
        return
    try:
        chain = _own_ca(secret) if install.own_ca else _supplied(secret, install.namespace)
    except InputError as error:
        yield Result(Status.FAIL, f"{source}: {error}", fix)
        return
    expiry = chain[0].not_valid_after_utc
    what = "CA" if install.own_ca else "certificate"
    message = f"the {what} in {source} is valid until {moment(expiry)}"
    soon = expiry - datetime.now(UTC) < _SOON
    yield Result(Status.WARN, message, fix) if soon else Result(Status.OK, message)
    if untrusting := [webhook for webhook in install.webhooks if not _trusts(webhook, chain)]:
        if not install.own_ca:
            fix = "Set tls.caBundle to its CA. With cert-manager, check that its cainjector runs."
        which = f"{counted(len(untrusting), 'webhook')}, such as {untrusting[0]['name']}"
        yield Result(Status.FAIL, f"the caBundle of {which}, does not vouch for it", fix)
    elif install.webhooks:
        yield Result(Status.OK, "every webhook's caBundle vouches for it")


def _mounted_secret(install: Installation) -> str:
    names = (text(volume, "secret", "secretName") for volume in mappings(install.pod, "volumes"))
    return next(filter(None, names), "")


def _own_ca(secret: Json) -> list[x509.Certificate]:
    if (authorities := authorities_in(secret)) is None:
        raise InputError("it holds no CA")
    chain = certificates_in(authorities.current.certificate, "ca.crt")
    check_dates(chain[0], "ca.crt")
    return chain


def _supplied(secret: Json, namespace: str) -> list[x509.Certificate]:
    pair = KeyPair(*(base64.b64decode(text(secret, "data", key)) for key in ("tls.crt", "tls.key")))
    leaf = check_key(pair, "tls.crt", "tls.key")
    check_dates(leaf, "tls.crt")
    check_host(leaf, service_host(namespace), "tls.crt")
    return certificates_in(pair.certificate, "tls.crt")


def _trusts(webhook: Json, chain: list[x509.Certificate]) -> bool:
    try:
        bundle = base64.b64decode(text(webhook, "clientConfig", "caBundle"))
        authorities = certificates_in(bundle, "caBundle")
    except InputError:
        return False
    now = datetime.now(UTC)
    valid = [authority for authority in authorities if authority.not_valid_after_utc > now]
    return any(_vouches(authority, link) for authority in valid for link in chain)


def _vouches(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    with contextlib.suppress(ValueError, TypeError, InvalidSignature):
        certificate.verify_directly_issued_by(authority)
        return True
    return authority == certificate
