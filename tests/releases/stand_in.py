"""zenodo-mock as a process, and a relay in front of it that injects faults.

The relay also adds what Zenodo documents and the mock lacks: checksums, tokens and the list of deposits.
"""

import hashlib
import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

TOKEN = "secret-token"


@contextmanager
def zenodo_mock(folder):
    command = [sys.executable, "-m", "zenodo_mock", "--port", "0", "--storage-dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
        finally:
            process.terminate()


class Relay(ThreadingHTTPServer):
    """`faults` maps a pattern of "METHOD path" to what its next requests meet, one fault each."""

    def __init__(self, mock, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.mock, self.folder = httpx.Client(base_url=mock, verify=False, trust_env=False), folder
        self.url, self.mock_url = f"http://127.0.0.1:{self.server_port}", mock
        self.faults, self.asked, self.ids, self.rewrite = {}, [], [], lambda text: text
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def deposits(self):
        answers = (self.mock.get(f"/api/deposit/depositions/{id}") for id in self.ids)
        return [answer.json() for answer in answers]

    def sent(self):
        return [request.rpartition("/")[2] for request in self.asked if request.startswith("PUT /api/files")]

    def completed(self, value, id):
        for file in (value, *value.get("files", ())):
            if "key" in file:
                stored = self.folder / str(value["id"] if "files" in value else id) / file["key"]
                file["checksum"] = f"md5:{hashlib.md5(stored.read_bytes()).hexdigest()}"
        return value


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        relay, request = self.server, f"{self.command} {self.path}"
        relay.asked.append(request)
        queues = (queue for pattern, queue in relay.faults.items() if queue and re.search(pattern, request))
        fault = next(queues, [None]).pop(0)
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size // 2 if fault == "drop" else size)
        if callable(fault):
            return fault()
        if isinstance(fault, tuple):
            return self.answer(*fault)
        if "/records/" not in self.path and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(403, json.dumps({"message": f"{self.headers['Authorization']} is wrong"}))
        if request.startswith("GET /api/deposit/depositions?"):
            return self.answer(200, json.dumps(relay.deposits()[::-1]))
        answer = relay.mock.request(
            self.command, self.path, content=body[::-1] if fault == "corrupt" else body
        )
        content = answer.content
        if answer.headers["Content-Type"] == "application/json":
            value = relay.completed(answer.json(), self.path.split("/")[-2])
            if request == "POST /api/deposit/depositions":
                relay.ids.append(value["id"])
                relay.mock.put(f"{self.path}/{value['id']}", content=body)
            if request.endswith("/newversion"):
                relay.ids.append(int(value["links"]["latest_draft"].rpartition("/")[2]))
            content = relay.rewrite(json.dumps(value).replace(relay.mock_url, relay.url))
        if fault == "corrupt" and self.command == "GET":
            content = content[::-1]
        return None if fault in ("drop", "lose answer") else self.answer(answer.status_code, content)

    do_POST = do_PUT = do_DELETE = do_GET

    def answer(self, status, content, headers=None):
        content = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        for header in ({"Content-Length": len(content)} | (headers or {})).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
