"""Fetches a file once for all trials: a later request for the same URL is answered from the disk.

The script still saves and unpacks it by itself, so nothing that it computes is shared.
"""

from __future__ import annotations

import os
import sys

from .. import origin
from ..patching import after_import, replace, safely

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BODY = ".body"  # the ending of a stored file; its headers are beside it
_NOT_STORED = ("set-cookie", "connection", "keep-alive")
_store = ""


def install(store: str) -> None:
    global _store
    _store = store
    after_import(
        "urllib.request", lambda module: replace(module.OpenerDirector, "open", _open_once)
    )
    after_import("requests.sessions", lambda module: replace(module.Session, "send", _send_once))


def _name(method: str, url: str, body: Any, headers: dict[str, Any]) -> str | None:
    """In the store. None for a request that does not simply ask for a whole file."""
    import hashlib

    headers = {name.lower(): str(value) for name, value in headers.items()}
    is_partial = any(name == "range" or name.startswith("if-") for name in headers)
    is_hub = "hf_hub" in headers.pop("user-agent", "")  # it has a cache of its own
    if method != "GET" or body or is_partial or is_hub or not url.startswith(("http:", "https:")):
        return None
    return os.path.join(_store, hashlib.sha256(repr((url, headers)).encode()).hexdigest()[:32])


def _is_file(url: str, response: Any) -> bool:
    """As opposed to a service's answer, which may be another the next time."""
    control = response.getheader("Cache-Control", "")
    if response.status != 200 or not response.length or "no-store" in control:
        return False
    path = url.partition("?")[0].split("/", 3)[3:]
    has_suffix = bool(path) and "." in path[0].rpartition("/")[2]
    is_answer = response.getheader("Content-Type", "").startswith(("application/json", "text/html"))
    if response.getheader("Last-Modified"):
        return has_suffix or not is_answer
    retrieve = sys.modules["urllib.request"].urlretrieve.__code__
    return (has_suffix and not is_answer) or any(f.f_code is retrieve for f in origin.stack())


class _Recorder:
    """Stands in for a response's socket, and stores the body if all of it is read."""

    def __init__(self, response: Any, name: str) -> None:
        self._source, self._left, self._name = response.fp, response.length, name
        self._draft = f"{name}.{os.urandom(4).hex()}.draft"
        self._file = open(self._draft, "wb")  # noqa: SIM115
        kept = [pair for pair in response.getheaders() if pair[0].lower() not in _NOT_STORED]
        self._head = "".join(f"{key}: {value}\r\n" for key, value in kept)

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._source, name)
        if name in ("read", "read1", "readline"):
            return lambda *args: self._record(method(*args))
        return method

    def readinto(self, buffer: Any) -> int:
        size: int = self._source.readinto(buffer)
        self._record(bytes(memoryview(buffer)[:size]))
        return size

    def close(self) -> None:
        self._source.close()
        if not self._file.closed:
            self._file.close()
            os.unlink(self._draft)

    def _record(self, data: bytes) -> bytes:
        if not self._file.closed:
            self._left -= self._file.write(data)
            if self._left == 0:
                self._file.close()
                os.replace(self._draft, self._name + BODY)
                with open(self._draft, "wb") as file:
                    file.write(f"HTTP/1.1 200 OK\r\n{self._head}\r\n".encode("latin-1"))
                os.replace(self._draft, self._name)
        return data


def _record(url: str, response: Any, name: str) -> None:
    if isinstance(response, sys.modules["http.client"].HTTPResponse) and _is_file(url, response):
        response.fp = _Recorder(response, name)


def _stored(name: str | None) -> Any:
    if name is None or not os.path.exists(name):
        return None
    with open(name, "rb") as head:
        socket = type("Socket", (), {"makefile": lambda *_: head})()
        response = sys.modules["http.client"].HTTPResponse(socket, method="GET")
        response.begin()
    response.fp = open(name + BODY, "rb")  # noqa: SIM115
    return response


def _open_once(
    original: Any, opener: Any, fullurl: Any, data: Any = None, *args: Any, **kwargs: Any
) -> Any:
    request = (
        sys.modules["urllib.request"].Request(fullurl) if isinstance(fullurl, str) else fullurl
    )
    url, name = request.full_url, None
    if not hasattr(request, "redirect_dict"):  # a redirect is stored under the first URL
        name = _name(request.get_method(), url, data or request.data, dict(request.header_items()))
    if response := _stored(name):
        response.url, response.msg = url, response.reason
        return response
    response = original(opener, fullurl, data, *args, **kwargs)
    if name:
        safely(_record, url, response, name)
    return response


def _send_once(original: Any, session: Any, request: Any, **kwargs: Any) -> Any:
    name = _name(request.method, request.url, request.body, dict(request.headers))
    if name is None or not kwargs.get("allow_redirects", True):
        return original(session, request, **kwargs)
    if stored := _stored(name):
        raw = sys.modules["urllib3"].HTTPResponse(
            stored, stored.getheaders(), 200, preload_content=False, decode_content=False
        )
        response = sys.modules["requests.adapters"].HTTPAdapter().build_response(request, raw)
    else:
        response = original(session, request, **{**kwargs, "stream": True})
        safely(_record, request.url, getattr(response.raw, "_fp", None), name)
    if not kwargs.get("stream", session.stream):
        response.content  # noqa: B018
    return response
