"""Listening on a port, and serving the editor there."""

import errno
import socket
import zlib

import uvicorn
from fastapi import FastAPI

from boxpaint.errors import BoxpaintError

_MOST_CONNECTIONS = 256  # beyond them the answer is 503, which bounds the requests held in memory
_FREE_PORTS = range(20_000, 30_000)  # above those that browsers refuse, below those that systems hand out


def listen(host: str, port: int, workspace: str) -> socket.socket:
    """Apart from `create_server`, so that a busy port is known before a model is loaded.

    Args:
        host: The address to listen on.
        port: 0 picks a free one.
        workspace: Decides which free ports are tried first. A browser keeps work under the page's port, so
            the same command has to come back on the same one.

    Returns:
        The listening socket.
    """
    first = _FREE_PORTS[zlib.crc32(workspace.encode()) % len(_FREE_PORTS)]
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in [port] if port else [*range(first, first + 50), 0]:
        try:
            listener = socket.create_server((host, candidate), family=family)
        except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
            if getattr(error, "errno", None) == errno.EADDRINUSE or (candidate and not port):
                continue
            raise BoxpaintError(
                f"cannot listen on {host}, port {port}: {error}. "
                "Give --host an address of this machine, and --port a number from 1024."
            ) from error
        # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return listener
    raise BoxpaintError(
        f"port {port} is in use, perhaps by another editor. "
        "Stop that program, or choose another --port (0 picks a free one)."
    )


def address_of(listener: socket.socket) -> str:
    """Where a browser on this machine finds the page."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def create_server(app: FastAPI) -> uvicorn.Server:
    """Start it with `run([listener])`."""
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            ws="none",
            lifespan="off",
            proxy_headers=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=2,
        )
    )
