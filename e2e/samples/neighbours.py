"""A web server on loopback that stands in for a tenant's SIEM, SOAR and intelligence feed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def neighbours(indicators: str = "") -> Iterator[str]:
    """Gives its URL. It serves the indicators, answers a post to `/rejecting` with 400, and any other with 503."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.answer(HTTPStatus.OK, indicators.encode())

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.answer(HTTPStatus.BAD_REQUEST if self.path == "/rejecting" else HTTPStatus.SERVICE_UNAVAILABLE, b"")

        def answer(self, status: HTTPStatus, body: bytes) -> None:
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
