"""A service that says what reached it. Standard library only, so that it also runs in a Pod."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.path} at {self.headers['Host']} with {self.headers['Authorization']}".encode())

    do_POST = do_GET


@contextlib.contextmanager
def echoing():
    """Gives its host and port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


if __name__ == "__main__":
    ThreadingHTTPServer(("", 8000), Echo).serve_forever()
