"""A real `digitknn draw` on this machine."""

import http.client
import json
import re
import subprocess
import sys


class Server:
    def __init__(self, folder, program=("-m", "digitknn")):
        command = [sys.executable, *program, "draw", "--no-browser", "--port", "0"]
        self.process = subprocess.Popen(
            [*command, "--examples", folder], stderr=subprocess.PIPE, text=True
        )
        self.folder, said = folder, ""
        while not (found := re.search(r"http://127.0.0.1:(\d+)/", said)):
            line = self.process.stderr.readline()
            assert line, said
            said += line
        self.url, self.port = found[0], int(found[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        assert "Traceback" not in self.process.communicate()[1]

    def send(self, method, path, body=None, headers=None):
        """The response, and its text."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response, response.read().decode()
        finally:
            connection.close()

    def ask(self, method, path, body=None, headers=None):
        """The status, and the reply's JSON or text."""
        response, text = self.send(method, path, body, headers)
        is_json = response.headers["content-type"] == "application/json"
        return response.status, json.loads(text) if is_json else text
