"""Stands in for a retrieval service of your own. GET /query?q=WORDS gives the names of the two best articles."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

ARTICLES = {file.name: file.read_text().lower() for file in sorted(Path(__file__).with_name("articles").iterdir())}


class Search(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != "Bearer example-search-token":
            return self.send_error(401)
        words = re.findall(r"\w{4,}", parse_qs(urlsplit(self.path).query).get("q", [""])[0].lower())
        ranked = sorted(ARTICLES, key=lambda name: -sum(word in ARTICLES[name] for word in words))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        return self.wfile.write(json.dumps(ranked[:2]).encode())


if __name__ == "__main__":
    host, port = sys.argv[1:] or ("127.0.0.1", 8081)
    ThreadingHTTPServer((host, int(port)), Search).serve_forever()
