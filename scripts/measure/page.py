"""The page's server, from request to reply. Needs Linux."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from digitknn import Recognizer, preprocess
from digitknn.benchmark.meters import process_bytes, timed
from scripts.measure.common import drawing, row
from tests.serving import Server

CLIENTS, REQUESTS = 8, 5000


def measure():
    drawings = [drawing(number) for number in range(1000)]
    with tempfile.TemporaryDirectory() as folder:
        start_up, server = timed(lambda: Server(folder))
        with server:
            row("`draw`, until it listens", start_up)
            times = [timed(lambda d=d: server.ask("POST", "/api/read", d))[0] for d in drawings]
            row("The page, first stroke", times[0])
            row("The page, median of 1,000 drawings", np.median(times))
            row("The page, 99th percentile", np.quantile(times, 0.99))
            _crowd(server, drawings)


def _crowd(server, drawings):
    """Every 50th request teaches a drawing its present answer, so no answer should change."""
    recognizer = Recognizer(device="cpu")
    readings = [recognizer.read(png) for png in drawings]
    sure = [
        (d, r.text)
        for d, r in zip(drawings, readings, strict=True)
        if not r.unsure and len(r.text) == 1
    ]

    def is_right(number):
        png, text = sure[number % len(sure)]
        if number % 50 == 0:
            path = f"/api/examples?label={text}"
            return server.ask("POST", path, preprocess(png).tobytes())[0] == 200
        status, reply = server.ask("POST", "/api/read", png)
        return status == 200 and reply["text"] == text

    memory, right, took = [], 0, 0
    with ThreadPoolExecutor(CLIENTS) as pool:
        for part in np.split(np.arange(REQUESTS), 5):
            more, count = timed(lambda part=part: sum(pool.map(is_right, part)))
            took, right = took + more, right + count
            memory.append(round(process_bytes(server.process.pid, "VmRSS") / 1e6))
    row(f"{CLIENTS} clients, {REQUESTS:,} requests: {REQUESTS - right} wrong; MB {memory}", took)
