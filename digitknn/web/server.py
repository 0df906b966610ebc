"""HTTP for the page: routes, limits, and keeping other sites out."""

import asyncio
import errno
import json
import mimetypes
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from digitknn._utils.constants import PIXELS, SIDE, MethodName
from digitknn.errors import InputError, check_choice, reason_for
from digitknn.preprocessing.pages import MAX_PAGES
from digitknn.reports.rendering import STATIC
from digitknn.web.service import MAX_DIGITS, MAX_K, Service, Settings

HOST = "127.0.0.1"
MAX_UPLOAD_BYTES = 50_000_000
PAGE_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-cache"),
]
# Python asks Windows' registry for these, where another program may have set them to plain text.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


class TooLarge(InputError):
    pass


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise InputError(
            f"cannot listen on port {port}: {cause}; choose another with --port"
        ) from error
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(service: Service, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Runs until interrupted. `announce` gets the address once the page is ready."""
    port = listener.getsockname()[1]
    for suffix, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    # One worker keeps teaching and reading in order, and leaves the cores to the search.
    worker = ThreadPoolExecutor(1)
    worker.submit(service.warm_up).result()

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        # A text browser does not return until it is closed.
        threading.Thread(target=announce, args=(f"http://{HOST}:{port}/",), daemon=True).start()
        yield

    app = Starlette(
        routes=_routes(service, worker),
        middleware=[Middleware(OwnPageOnly, port=port)],
        exception_handlers=dict.fromkeys((InputError, OSError, ClientDisconnect), _refuse),
        lifespan=lifespan,
    )
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])


class OwnPageOnly:
    """Any site that is open in the browser can send requests here. Only our page is answered."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self.app = app
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *PAGE_HEADERS]
            await send(message)

        app = self.app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            host = headers.get("host")
            if host not in self.hosts or headers.get("origin") not in (None, f"http://{host}"):
                app = _json({"error": "only digitknn's own page may use this server"}, 403)
        await app(scope, receive, send_with_headers)


def _routes(service: Service, worker: ThreadPoolExecutor) -> list[Route | Mount]:
    async def reply(action: Callable[..., Any], *arguments: Any) -> Response:
        return _json(await asyncio.wrap_future(worker.submit(action, *arguments)))

    async def read(request: Request) -> Response:
        settings, digit = _settings(request), _number(request, "digit", range(MAX_DIGITS), "0")
        return await reply(service.read, await _body(request, MAX_UPLOAD_BYTES), settings, digit)

    async def vote(request: Request) -> Response:
        settings, digit = _settings(request), _number(request, "digit", range(MAX_DIGITS), "")
        return await reply(service.vote, await _body(request, MAX_UPLOAD_BYTES), settings, digit)

    async def teach(request: Request) -> Response:
        label = _number(request, "label", range(10), "")
        pixels = np.frombuffer(await _body(request, PIXELS), np.uint8)
        if len(pixels) != PIXELS or not pixels.any():
            raise InputError(f"an example is the {PIXELS} bytes of a digit that was read")
        return await reply(service.teach, pixels.reshape(SIDE, SIDE), label)

    async def listing(request: Request) -> Response:
        return await reply(service.listing)

    async def relabel(request: Request) -> Response:
        label = _number(request, "label", range(10), "")
        return await reply(service.relabel, request.path_params["key"], label)

    async def remove(request: Request) -> Response:
        return await reply(service.remove, request.path_params["key"])

    async def restore(request: Request) -> Response:
        return await reply(service.restore, request.path_params["key"])

    return [
        Route("/api/read", read, methods=["POST"]),
        Route("/api/vote", vote, methods=["POST"]),
        Route("/api/examples", listing, methods=["GET"]),
        Route("/api/examples", teach, methods=["POST"]),
        Route("/api/examples/{key}", relabel, methods=["PATCH"]),
        Route("/api/examples/{key}", remove, methods=["DELETE"]),
        Route("/api/removed/{key}", restore, methods=["POST"]),
        Mount("/shared", StaticFiles(directory=STATIC)),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]


def _settings(request: Request) -> Settings:
    method = request.query_params.get("method", "shape")
    check_choice("method", method, MethodName)
    return Settings(
        method=cast(MethodName, method),
        k=_number(request, "k", range(1, MAX_K + 1), "20"),
        normalize=_number(request, "normalize", range(2), "1") == 1,
        single=_number(request, "single", range(2), "0") == 1,
        page=_number(request, "page", range(1, MAX_PAGES + 1), "1"),
        preview=_number(request, "preview", range(2), "0") == 1,
    )


def _number(request: Request, name: str, allowed: range, default: str) -> int:
    text = request.query_params.get(name, default)
    if text not in map(str, allowed):
        raise InputError(f"{name} must be from {allowed[0]} to {allowed[-1]}")
    return int(text)


async def _body(request: Request, limit: int) -> bytes:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    if declared <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
    if max(declared, len(body)) > limit:
        raise TooLarge(f"the upload is larger than the limit of {limit:,} bytes")
    return bytes(body)


def _json(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


async def _refuse(request: Request, error: Exception) -> Response:
    status = 413 if isinstance(error, TooLarge) else 500 if isinstance(error, OSError) else 400
    return _json({"error": reason_for(error)}, status)
