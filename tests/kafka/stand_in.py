"""A small HTTP service on loopback, in place of a Schema Registry or an OAuth token service."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandIn(ThreadingHTTPServer):
    """`answer(method, path, body)` gives the status and the object."""

    def __init__(self, answer, credentials=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer, self.credentials, self.away = answer, credentials, False
        self.paths = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, server = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        server.paths.append(self.path)
        if server.away:
            status, answer = 503, {}
        elif server.credentials not in (None, given):
            status, answer = 401, {"error_code": 401}
        else:
            status, answer = server.answer(self.command, self.path.partition("?")[0], body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
