"""This tree beside another checkout: python -m scripts.measure.against FOLDER [WORD ...]

Each tree runs in its own process, and they take turns, so that a busy spell hits both. Words choose
among the cases. A row has the medians of the times, and the median of the ratios.
"""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from digitknn.benchmark.meters import format_seconds
from digitknn.benchmark.workloads import workload
from scripts.measure.common import TEST, drawing, environment_for
from tests.layouts import compose

TURNS = 9
WORKER = """
import subprocess, sys, time
import numpy as np
from digitknn import Index, Recognizer

def load(name):
    return np.load(f"{name}-references.npy"), np.load(f"{name}-queries.npy")

def command(line):
    arguments = [sys.executable, "-m", "digitknn", *line.split()]
    subprocess.run(arguments, check=True, capture_output=True)

for line in sys.stdin:
    start = time.perf_counter()
    exec(line)
    print(time.perf_counter() - start, flush=True)
"""


def search(data, k, count=10_000):
    setup = f"r, q = load('{data}'); index = Index(r, device='cpu'); index.prepare()"
    return setup, f"index.search(q[:{count}], {k})", 1


READER = "m = Recognizer(device='cpu'); m.prepare()"
# What to do first, what to time, and how many times that does the job.
CASES = {
    "Search, k=20": search("mnist", 20),
    "Search, k=1,000": search("mnist", 1000),
    "Search, patches of photos, k=7": search("patches", 7),
    "Search, mirrored queries, k=50": search("mirrored", 50),
    "Search, noise": search("noise", 20),
    "Search, one query": (
        search("mnist", 20)[0],
        "[index.search(q[n : n + 1]) for n in range(500)]",
        500,
    ),
    "Building the index": ("r, q = load('mnist')", "Index(r, device='cpu').prepare()", 1),
    "Shape `predict`": (f"{READER}; q = load('mnist')[1]", "m.predict(q)", 1),
    "`read`, a drawn digit": (READER, "[m.read(f'{n}.png') for n in range(100)]", 100),
    "`read`, digits that touch": (
        READER,
        "[m.read(x) for x in np.load('touching.npz').values()]",
        50,
    ),
    **{
        f"`digitknn {line}`": ("pass", f"command('{line}')", 1)
        for line in ("--help", "classify 0.png", "evaluate", "tune --method shape")
    },
}


def write_inputs(folder):
    for data in ("mnist", "patches", "mirrored", "noise"):
        references, queries = workload(data, "pixels", 60_000, 10_000)
        np.save(folder / f"{data}-references", references)
        np.save(folder / f"{data}-queries", queries)
    for number in range(100):
        (folder / f"{number}.png").write_bytes(drawing(number))
    rng = np.random.default_rng(0)
    np.savez(folder / "touching", *(compose("touching", TEST, rng)[0] for _ in range(50)))


def seconds(worker, statement):
    print(statement, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main(other, words):
    with ExitStack() as stack:
        folder, workers = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        write_inputs(folder)
        for name, tree in (("ours", Path(__file__).parents[2]), ("theirs", other.resolve())):
            options = {"cwd": folder, "env": environment_for(tree, folder / name), "text": True}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            workers.append(
                stack.enter_context(
                    subprocess.Popen([sys.executable, "-c", WORKER], **options, **pipes)
                )
            )
        for case, (setup, work, count) in CASES.items():
            if words and not any(word in case for word in words):
                continue
            for worker in workers:
                seconds(worker, f"{setup}; {work}")
            times = np.array([[seconds(worker, work) for worker in workers] for _ in range(TURNS)])
            ours, theirs = map(format_seconds, np.median(times, axis=0) / count)
            print(
                f"| {case} | {ours} | {theirs} | {np.median(times[:, 1] / times[:, 0]):.2f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
