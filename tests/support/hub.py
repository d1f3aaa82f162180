"""A Hugging Face Hub on loopback. It serves one file, by Xet as the real one does."""

import json
from http.server import BaseHTTPRequestHandler

WEIGHTS = b"the weights"
_COMMIT, _HASH = "a" * 40, "b" * 64
_LENGTH = len(WEIGHTS).to_bytes(3, "little")
# One chunk that is not compressed.
_BLOCK = b"\0" + _LENGTH + b"\0" + _LENGTH + WEIGHTS


class Hub(BaseHTTPRequestHandler):
    @property
    def home(self):
        return "http://{}:{}".format(*self.server.server_address)

    def answer(self, body=b"", status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_HEAD(self):
        headers = {"X-Repo-Commit": _COMMIT, "ETag": _HASH, "Content-Length": len(WEIGHTS)}
        headers |= {"X-Xet-Hash": _HASH, "X-Xet-Refresh-Route": f"{self.home}/xet-read-token"}
        self.answer(headers=headers)

    def do_GET(self):
        if "xet-read-token" in self.path:
            token = {"casUrl": self.home, "accessToken": "t", "exp": 2**32}
            names = ("X-Xet-Cas-Url", "X-Xet-Access-Token", "X-Xet-Token-Expiration")
            self.answer(token, headers=zip(names, token.values(), strict=True))
        elif "/tree/" in self.path:
            self.answer([{"type": "file", "path": "weights", "size": len(WEIGHTS), "oid": _COMMIT}])
        elif self.path.startswith("/api/models/"):
            self.answer({"id": "acme/chat", "sha": _COMMIT, "siblings": [{"rfilename": "weights"}]})
        elif self.path.startswith("/v1/reconstructions/"):
            self.reconstruct()
        elif self.path == "/block":
            self.answer(_BLOCK, 206)
        else:
            self.answer(status=404)

    def reconstruct(self):
        if not self.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            return self.answer(status=416)
        chunks, whole = {"start": 0, "end": 1}, {"start": 0, "end": len(_BLOCK) - 1}
        term = {"hash": _HASH, "unpacked_length": len(WEIGHTS), "range": chunks}
        source = {"range": chunks, "url": f"{self.home}/block", "url_range": whole}
        plan = {"offset_into_first_range": 0, "terms": [term], "fetch_info": {_HASH: [source]}}
        return self.answer(plan)
