"""Taking the credentials out of URLs. Where a text can be read two ways, more is taken."""

import json
import re
from typing import Any

# A user name, but not the start of a regex such as `://.+:.+@`, which a policy may use to forbid
# passwords.
_USER = r"(?![.\\(\[])[^/\s:]*"
# A password may hold anything, so it ends only at the last @ that is not an image's digest.
_AT = r"@(?!sha\d+:[0-9a-f]{32})"
_LOGIN = re.compile(rf"(:\\?/\\?/){_USER}:.*{_AT}", re.DOTALL)
# In Azure's schemes, the part before the @ is a container and no credential.
_TOKEN = re.compile(rf"(?<!abfs)(?<!abfss)(?<!wasb)(?<!wasbs)(://){_USER}{_AT}")
_PARAMETER = re.compile(r"([?&;][\w-]*(?:password|pwd|secret|token|sig|signature)=)[^&\s]+", re.I)
_BARE_LOGIN = re.compile(rf"^(?![\w+]+://){_USER}:.*{_AT}", re.DOTALL)
_CEL_STRING = re.compile(r"""("(?:\\.|[^"\\])*(?=")|'(?:\\.|[^'\\])*(?='))(.)""")


def without_passwords(value: Any, key: str = "") -> Any:
    """A copy of a JSON value without credentials. `key` is the field that holds the value."""
    if isinstance(value, dict):
        return {_cleaned(name): without_passwords(child, name) for name, child in value.items()}
    if isinstance(value, list):
        return [without_passwords(item, key) for item in value]
    if not isinstance(value, str):
        return value
    if key == "expression":
        return "".join(map(_cleaned, _CEL_STRING.split(value)))
    if key.lower().endswith("endpoint"):  # These may go without a scheme.
        return _cleaned(_BARE_LOGIN.sub("", value))
    try:
        # JSON in a string, as in KServe's ConfigMap, where escapes can hide a URL.
        inner = json.loads(value) if value.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        inner = None
    if inner is None:
        return _cleaned(value)
    cleaned = without_passwords(inner)
    return value if cleaned == inner else json.dumps(cleaned, indent=2, ensure_ascii=False)


def _cleaned(text: str) -> str:
    for pattern in (_LOGIN, _TOKEN, _PARAMETER):
        text = pattern.sub(r"\1", text)
    return text
