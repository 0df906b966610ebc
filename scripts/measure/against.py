"""This tree beside another checkout: python -m scripts.measure.against FOLDER [WORD ...]

Each tree runs in its own process, and they take turns, so that a busy spell hits both. Words choose
among the cases: `speed` stands for the headline ones, and a folder for reading its pictures. A word
such as `search.cpu.pruned.SPAN=16` changes a constant in this tree, though not in its commands. A
row has the medians of the times, and the median of the ratios.
"""

import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from digitknn.benchmark.meters import format_seconds
from digitknn.benchmark.workloads import workload
from scripts.measure.common import TEST, TRAIN, drawing, environment_for
from tests.layouts import compose

MIN_TURNS, MAX_TURNS, SECONDS_PER_CASE = 3, 15, 15
WORKER = """
import importlib, os, subprocess, sys, tempfile, time
import numpy as np
from digitknn import Index, Recognizer

def load(name):
    return np.load(f"{name}-references.npy"), np.load(f"{name}-queries.npy")

def command(line, **caches):
    arguments = [sys.executable, "-m", "digitknn", *line.split()]
    subprocess.run(arguments, check=True, capture_output=True, env=os.environ | caches)

def first_command(line):
    empty = tempfile.mkdtemp(dir=".")
    command(line, DIGITKNN_CACHE=f"{empty}/data", NUMBA_CACHE_DIR=f"{empty}/code")

def change(assignment):
    path, _, value = assignment.partition("=")
    module, _, name = path.rpartition(".")
    module = importlib.import_module(f"digitknn.{module}")
    getattr(module, name)  # a mistyped name must not pass
    setattr(module, name, eval(value))

for line in sys.stdin:
    start = time.perf_counter()
    exec(line)
    print(time.perf_counter() - start, flush=True)
"""


def search(data, k, per_search=10_000, searches=1, p=2):
    setup = f"r, q = load('{data}'); index = Index(r, {p}, device='cpu'); index.prepare()"
    return setup, f"[index.search(part, {k}) for part in {parts(per_search, searches)}]", searches


def predict(per_call=10_000, calls=1):
    setup = f"{READER}; q = load('mnist')[1]"
    return setup, f"[m.predict(part) for part in {parts(per_call, calls)}]", calls


def read_folder(folder):
    """Every second picture, which is the half that was held out."""
    files = [str(path.resolve()) for path in sorted(folder.iterdir())[1::2]]
    return READER, f"[m.read(file) for file in {files}]", len(files)


def parts(size, count):
    return f"q[:{size * count}].reshape({count}, {size}, -1)"


READER = "m = Recognizer(device='cpu'); m.prepare()"
# What to do first, what to time, and how many times that does the job.
SPEED = {
    "Search, k=20": search("mnist", 20),
    "Search, one query": search("mnist", 20, 1, 500),
    "Search, 100 queries": search("mnist", 20, 100, 50),
    "Search, moved and blurred digits, k=10": search("blurred", 10),
    "Search, patches of photos, k=7": search("patches", 7),
    "Search, mirrored queries, k=50": search("mirrored", 50),
    "Manhattan": search("mnist", 20, p=1),
    "Manhattan, one query": search("mnist", 20, 1, 200, p=1),
    "Building the index": ("r, q = load('mnist')", "Index(r, device='cpu').prepare()", 1),
    "Shape `predict`": predict(),
    "Shape `predict`, one image": predict(1, 300),
    "Shape `predict`, 100 images": predict(100, 30),
    "The very first `classify 0.png`": ("pass", "first_command('classify 0.png')", 1),
}
CASES = SPEED | {
    "Search, k=1,000": search("mnist", 1000),
    "Search, noise": search("noise", 20),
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
    rng = np.random.default_rng(0)
    for name, split in (("references", TRAIN), ("queries", TEST)):  # nothing was tuned on these
        moved = [np.roll(image, rng.integers(-2, 3, 2), (0, 1)) for image in split.images.numpy()]
        np.save(folder / f"blurred-{name}", gaussian_filter(moved, 0.8, axes=(1, 2)))
    for number in range(100):
        (folder / f"{number}.png").write_bytes(drawing(number))
    rng = np.random.default_rng(0)
    np.savez(folder / "touching", *(compose("touching", TEST, rng)[0] for _ in range(50)))


def seconds(worker, statement):
    print(statement, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def by_turns(workers, work):
    times = []
    while len(times) < MIN_TURNS or (len(times) < MAX_TURNS and np.sum(times) < SECONDS_PER_CASE):
        times.append([seconds(worker, work) for worker in workers])
    return np.array(times)


def chosen_cases(words):
    if words == ["speed"]:
        return SPEED
    named = {name: case for name, case in CASES.items() if any(w in name for w in words or [""])}
    folders = filter(Path.is_dir, map(Path, words))
    return named | {f"`read`, {folder.name}": read_folder(folder) for folder in folders}


def main(other, arguments):
    changes = [word for word in arguments if re.match(r"\w+\.[\w.]+=", word)]
    cases = chosen_cases([word for word in arguments if word not in changes])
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
        for change in changes:
            seconds(workers[0], f"change({change!r})")
        for case, (setup, work, count) in cases.items():
            for worker in workers:
                seconds(worker, f"{setup}; {work}")
            times = by_turns(workers, work)
            ours, theirs = map(format_seconds, np.median(times, axis=0) / count)
            print(
                f"| {case} | {ours} | {theirs} | {np.median(times[:, 1] / times[:, 0]):.2f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
