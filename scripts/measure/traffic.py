"""Operators launched and bytes moved, with CUDA's batch sizes. These are counts, not times.

They are taken on the CPU, so they need no card. An operator moves the sum of its tensors' bytes.
A view is no operator, and a gather moves what it reads rather than all of its source.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from digitknn import Index, Recognizer
from digitknn.search import backends, index
from digitknn.shape import edges, fastest, features, matching, pooling
from scripts.measure.common import TEST, TRAIN

GATHERS = {"embedding", "gather", "index", "index_select", "take"}
ALLOCATIONS = {"empty", "empty_like", "new_empty", "_unsafe_view"}
STEP_SIZES = (
    features.IMAGES_PER_STEP,
    pooling.LOOKUPS_PER_STEP,
    edges.CODES_PER_STEP,
    matching.QUERIES_PER_STEP,
)


class Traffic(TorchDispatchMode):
    operators = moved = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        name = function.overloadpacket.__name__
        if not function.is_view and name not in ALLOCATIONS:
            inputs = (result, args[1:]) if name in GATHERS else args
            tensors = [t for t in tree_leaves((inputs, result)) if isinstance(t, torch.Tensor)]
            self.operators += 1
            self.moved += sum(tensor.nbytes for tensor in tensors)
        return result


@contextmanager
def cudas_batches():
    with ExitStack() as stack:
        stack.enter_context(patch.object(index, "CPU_WORKING_BYTES", index.CUDA_WORKING_BYTES))
        for least in ("MIN_POOLED_IMAGES", "MIN_MATCHED_IMAGES"):  # a card takes no Numba kernels
            stack.enter_context(patch.object(fastest, least, float("inf")))
        for sizes in STEP_SIZES:
            stack.enter_context(patch.dict(sizes, cpu=sizes["cuda"]))
        yield


def cudas_back_ends_without_triton():
    on_cuda = [c for c in backends.CANDIDATES if "cuda" in c.devices and c.name != "triton"]
    return patch.object(backends, "CANDIDATES", [c._replace(devices=("cpu",)) for c in on_cuda])


def count(case, work):
    with Traffic() as traffic:
        work()
    print(f"| {case} | {traffic.operators:,} | {traffic.moved / 1e9:.2f} GB |", flush=True)


def measure():
    with cudas_batches():
        recognizer, search = Recognizer(device="cpu"), Index.search
        recognizer.predict(TEST.images[:500])

        def uncounted(*arguments):
            with _disable_current_modes():
                return search(*arguments)

        with patch.object(Index, "search", uncounted):
            case = "Shape `predict` outside the search, 10,000 images"
            count(case, lambda: recognizer.predict(TEST.images))
        with cudas_back_ends_without_triton():
            squares = Index(TRAIN.images, device="cpu")
            count(f"10,000 queries, {squares.backend}", lambda: squares.search(TEST.images))
            count(f"One query, {squares.backend}", lambda: squares.search(TEST.images[:1]))
            sums = Index(TRAIN.images, p=1, device="cpu")
            count("10,000 queries, p=1", lambda: sums.search(TEST.images))
