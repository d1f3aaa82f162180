"""Our CAs: the steps of their rotation, and their form in the Secret."""

import base64
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from servegate.certs.checks import certificates_in, check_key, expiry_of
from servegate.certs.issue import KeyPair, issue_ca
from servegate.errors import InputError
from servegate.objects.raw import Json, mapping

FORMAT_VERSION = b"1"
PEM_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n?", re.DOTALL)


@dataclass(frozen=True)
class Authorities:
    # Signs the serving certificates.
    current: KeyPair
    # The successor is trusted in advance, so that it can take over without a failed call.
    next: KeyPair | None = None
    # Trusted until they expire, as a replica may still serve what they signed.
    previous: tuple[bytes, ...] = ()

    @property
    def bundle(self) -> bytes:
        """All that the API server must trust. A takeover does not change it."""
        coming = self.next.certificate if self.next else b""
        return b"".join([*self.previous, self.current.certificate, coming])

    def advanced(self, lifetime: timedelta, *, next_is_trusted: bool) -> "Authorities":
        """The CAs after any rotation step that is due. A CA is replaced at half its life."""
        now = datetime.now(UTC)
        left = expiry_of(self.current.certificate) - now
        previous = tuple(authority for authority in self.previous if expiry_of(authority) > now)
        if left <= timedelta(0):
            usable = self.next if self.next and expiry_of(self.next.certificate) > now else None
            return Authorities(usable or issue_ca(lifetime), None, previous)
        if self.next and next_is_trusted:
            return Authorities(self.next, None, (*previous, self.current.certificate))
        if not self.next and left < lifetime / 2:
            return Authorities(self.current, issue_ca(lifetime), previous)
        return replace(self, previous=previous)

    def as_data(self) -> dict[str, str]:
        entries = {
            "version": FORMAT_VERSION,
            "ca.crt": self.current.certificate,
            "ca.key": self.current.key,
            "next.crt": self.next.certificate if self.next else b"",
            "next.key": self.next.key if self.next else b"",
            "previous.crt": b"".join(self.previous),
        }
        return {key: base64.b64encode(value).decode() for key, value in entries.items() if value}


def authorities_in(secret: Json | None) -> Authorities | None:
    """The Secret's CAs, or None. Unreadable data raises InputError, and is never overwritten."""
    data = {key: base64.b64decode(value) for key, value in mapping(secret, "data").items()}
    if not data:
        return None
    if (version := data.get("version", b"").strip()) != FORMAT_VERSION:
        found = f"version {version.decode(errors='replace')!r}" if version else "no version"
        raise InputError(f"it has {found}, and this servegate reads version 1")

    def pair(stem: str) -> KeyPair:
        certificate, key = f"{stem}.crt", f"{stem}.key"
        found = KeyPair(data.get(certificate, b"").strip() + b"\n", data.get(key, b""))
        check_key(found, certificate, key)
        return found

    if previous := data.get("previous.crt", b""):
        certificates_in(previous, "previous.crt")
    coming = pair("next") if "next.crt" in data else None
    return Authorities(pair("ca"), coming, tuple(PEM_BLOCK.findall(previous)))
