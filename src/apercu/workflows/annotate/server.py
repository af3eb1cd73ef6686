"""The page's server. It listens on loopback, and answers only its own page, at a secret address."""

import json
import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

from apercu.errors import ApercuError, InputError
from apercu.io.images import png_bytes
from apercu.workflows.annotate.annotator import Annotator

MAX_REQUEST_BYTES = 1 << 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_FILES = {"": ("page.html", "text/html; charset=utf-8"), "page.js": ("page.js", "text/javascript")}


class AnnotationServer(ThreadingHTTPServer):
    """`serve_forever` returns when the user presses Done."""

    def __init__(self, annotator: Annotator, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on port {port} ({error}); choose another") from error
        self.annotator, self.turn = annotator, threading.Lock()
        self.host, self.root = f"127.0.0.1:{self.server_port}", f"/{secrets.token_urlsafe(18)}/"
        self.url = f"http://{self.host}{self.root}"


class _Handler(BaseHTTPRequestHandler):
    server: AnnotationServer
    timeout = 30

    def do_GET(self) -> None:
        annotator, route = self.server.annotator, self._route()
        photos = {f"photo/{number}": frame.color for number, frame in enumerate(annotator.frames)}
        if route in _FILES:
            name, kind = _FILES[route]
            self._send(HTTPStatus.OK, kind, files(__package__).joinpath(name).read_bytes())
        elif route == "model":
            with self.server.turn:
                self._answer(annotator.outline())
        elif route is not None and (color := photos.get(route)) is not None:
            self._send(HTTPStatus.OK, "image/png", png_bytes(color))
        else:
            self._refuse(route)

    def do_POST(self) -> None:
        annotator, route = self.server.annotator, self._route()
        actions: dict[str | None, Any] = {
            "solve": annotator.solve,
            "propose": annotator.propose,
            "save": annotator.save,
        }
        if route == "done":
            with self.server.turn:
                self._answer({"note": "Finished. You may close this page."})
            self.server.shutdown()
        elif route in actions:
            try:
                request = self._request()
                given = [request.get(name) for name in ("points", "pixels") if route == "solve"]
                with self.server.turn:
                    answer = actions[route](request["photo"], *given)
            except ApercuError as error:
                answer = {"error": str(error)}
            self._answer(answer)
        else:
            self._refuse(route)

    def _route(self) -> str | None:
        """The path under the secret; None for another origin, or another name for this machine."""
        server = self.server
        own = self.headers["Host"] == server.host and self.headers["Origin"] in (
            None,
            f"http://{server.host}",
        )
        known = secrets.compare_digest(self.path[: len(server.root)].encode(), server.root.encode())
        return self.path[len(server.root) :] if own and known else None

    def _request(self) -> dict[str, Any]:
        try:
            size = int(self.headers.get("Content-Length", ""))
            request = json.loads(self.rfile.read(size)) if 0 <= size <= MAX_REQUEST_BYTES else None
        except (ValueError, RecursionError):
            request = None
        if (
            not isinstance(request, dict)
            or type(request.get("photo")) is not int
            or not 0 <= request["photo"] < len(self.server.annotator.frames)
        ):
            raise InputError("the request is not understood; reload the page")
        return request

    def _refuse(self, route: str | None) -> None:
        status = HTTPStatus.FORBIDDEN if route is None else HTTPStatus.NOT_FOUND
        self._send(status, "text/plain", b"Open the address that `apercu annotate` printed.")

    def _answer(self, answer: dict[str, Any]) -> None:
        status = HTTPStatus.BAD_REQUEST if "error" in answer else HTTPStatus.OK
        self._send(status, "application/json", json.dumps(answer).encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
