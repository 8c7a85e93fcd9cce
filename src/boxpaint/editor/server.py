"""Listening on a port, and serving the editor there."""

import errno
import socket

import uvicorn
from fastapi import FastAPI

from boxpaint.errors import BoxpaintError

_MOST_CONNECTIONS = 256  # beyond them the answer is 503, which bounds the requests held in memory


def listen(host: str, port: int) -> socket.socket:
    """Apart from `create_server`, so that a busy port is known before a model is loaded."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise BoxpaintError(
                f"port {port} is in use, perhaps by another editor. "
                "Stop that program, or choose another --port (0 picks a free one)."
            ) from error
        raise BoxpaintError(
            f"cannot listen on {host}, port {port}: {error}. "
            "Give --host an address of this machine, and --port a number from 1024."
        ) from error
    # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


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
