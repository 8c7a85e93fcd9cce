"""What a request must satisfy before the editor looks at it."""

import re
from ipaddress import ip_address

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_BODY_BYTES = 2**20
MAX_PHOTO_BYTES = 2**26
UPLOAD_PATH = "/api/photos"
_HOST_AND_PORT = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)


class Guard:
    """Any page that the user visits can send requests to loopback, so headers must tell them apart."""

    def __init__(self, app: ASGIApp, host: str, instance: str) -> None:
        self._app, self._host, self._instance = app, host.lower(), instance

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (refusal := self._refusal(Headers(scope=scope), scope["path"])):
            app = JSONResponse({"detail": refusal[1]}, refusal[0])
        await app(scope, receive, send)

    def _refusal(self, headers: Headers, path: str) -> tuple[int, str] | None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return 403, "this host name is not the editor's. Open the address that `boxpaint edit` printed."
        # A browser leaves Origin out of a plain GET, but says where that comes from too.
        foreign = path != "/" and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or headers.get("origin", f"http://{host}").lower() != f"http://{host}":
            return 403, "requests from other origins are refused."
        if "transfer-encoding" in headers:
            return 411, "send the body with a Content-Length."
        limit = MAX_PHOTO_BYTES if path == UPLOAD_PATH else MAX_BODY_BYTES
        if (length := int(headers.get("content-length", 0))) > limit:
            return 413, f"has {length:,} bytes, and the editor's limit is {limit:,}."
        if headers.get("boxpaint-instance", self._instance) != self._instance:
            return 409, "the server has been restarted, perhaps with another model. Reload the page."
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, but cannot make a bare address its own.

        The port is not compared, since a tunnel may change it.
        """
        if not (parts := _HOST_AND_PORT.fullmatch(host)):
            return False
        name = parts[1] or parts[2]
        return name == self._host or is_loopback(name) or (_is_address(name) and not is_loopback(self._host))


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
