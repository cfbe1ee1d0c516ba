"""A site on loopback, with a search service that speaks Tavily's API, which Hermes can be pointed at."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from .runner import HermesRunner


class Website:
    def __init__(self, runner: HermesRunner) -> None:
        self.pages: dict[str, str] = {}
        """By path. A search finds them all."""
        self.visits: list[str] = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.url = runner.expose(self._server.server_address[1])
        runner.env |= {"TAVILY_BASE_URL": self.url, "TAVILY_API_KEY": "not-a-key"}
        runner.configure(web={"backend": "tavily"}, security={"allow_private_urls": True})

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def look_up(self, service: str, query: dict[str, Any]) -> list[dict[str, str]]:
        asked = [urlsplit(url).path for url in query.get("urls", [])]
        paths = self.pages if service == "/search" else [path for path in asked if path in self.pages]
        return [{"url": self.url + path, "title": path, "content": self.pages[path]} for path in paths]


def _handler(site: Website) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            site.visits.append(self.path)
            page = site.pages.get(urlsplit(self.path).path)
            self._send(200 if page else 404, "text/html", f"<!doctype html><title>Test site</title>{page}")

        def do_POST(self) -> None:
            site.visits.append(self.path)
            query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self._send(200, "application/json", json.dumps({"results": site.look_up(self.path, query)}))

        def _send(self, status: int, content_type: str, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", f"{content_type}; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, format: str, *args: Any) -> None:
            """Stay quiet."""

    return Handler
