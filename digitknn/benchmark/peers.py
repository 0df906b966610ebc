"""Each search that is timed, set up at its best. Libraries load only in their own process."""

import importlib.util
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

QUERIES_PER_STEP = 1000  # keeps a peer's distance matrix within memory


class Searcher(NamedTuple):
    convert: Callable[[np.ndarray], Any]  # queries to the library's own form; not timed
    search: Callable[[Any, int], Any]  # to indices
    backend: Callable[[], str | None] = lambda: None


class Peer(NamedTuple):
    name: str
    module: str  # must be installed
    devices: tuple[str, ...]
    build: Callable[[np.ndarray, str], Searcher]
    exact: bool = True
    attribute: str | None = None  # that the module must have
    first_build: Callable[[np.ndarray, str], Searcher] | None = None  # if `build` tunes for minutes

    def is_installed(self) -> bool:
        if importlib.util.find_spec(self.module) is None:
            return False
        if self.attribute is None:
            return True
        check = f"import {self.module}; {self.module}.{self.attribute}"
        return subprocess.run([sys.executable, "-c", check], capture_output=True).returncode == 0


def _floats(rows: np.ndarray) -> np.ndarray:
    return rows.astype(np.float32)


def _to_device(device: str, dtype: str, scale: float = 1) -> Callable[[np.ndarray], Any]:
    import torch

    def convert(rows: np.ndarray) -> Any:
        tensor = torch.from_numpy(rows).to(device).to(getattr(torch, dtype))
        return tensor if scale == 1 else tensor * scale

    return convert


def _ours(references: np.ndarray, device: str, backend: str = "auto") -> Searcher:
    from digitknn.search import Index

    index = Index(references, device=device, backend=backend)
    index.prepare()
    return Searcher(
        _to_device(device, "uint8"), lambda q, k: index.search(q, k)[1], lambda: index.backend
    )


def _ours_plain(references: np.ndarray, device: str) -> Searcher:
    return _ours(references, device, "torch")


def _ours_int8(references: np.ndarray, device: str) -> Searcher:
    return _ours(references, device, "int8")


def _top_k(scores: Callable[[Any], Any], device: str) -> Callable[[Any, int], Any]:
    import torch

    step = QUERIES_PER_STEP * (1 if device == "cpu" else 10)
    return lambda queries, k: torch.cat(
        [scores(q).topk(k, largest=False)[1] for q in queries.split(step)]
    )


def _cdist(references: np.ndarray, device: str) -> Searcher:
    import torch

    convert = _to_device(device, "float32")
    stored = convert(references)
    return Searcher(convert, _top_k(lambda queries: torch.cdist(queries, stored), device))


def _half_product(references: np.ndarray, device: str) -> Searcher:
    convert = _to_device(device, "float16", scale=1 / 256)
    stored = convert(references)
    norms = stored.float().square().sum(dim=1).half()
    return Searcher(
        convert, _top_k(lambda queries: norms.addmm(queries, stored.T, alpha=-2), device)
    )


def _scikit_learn(references: np.ndarray, device: str) -> Searcher:
    from sklearn.neighbors import NearestNeighbors

    model = NearestNeighbors(algorithm="brute").fit(_floats(references))
    return Searcher(_floats, lambda queries, k: model.kneighbors(queries, k, return_distance=False))


def _faiss(references: np.ndarray, device: str, recipe: str = "Flat") -> Searcher:
    import faiss

    index = faiss.index_factory(references.shape[1], recipe)
    stored = _floats(references)
    index.train(stored)
    index.add(stored)
    return Searcher(_floats, lambda queries, k: index.search(queries, k)[1])


def _faiss_panorama(references: np.ndarray, device: str) -> Searcher:
    return _faiss(references, device, f"PCA{references.shape[1]},FlatL2Panorama16_512")


def _faiss_gpu(references: np.ndarray, device: str) -> Searcher:
    import faiss
    import faiss.contrib.torch_utils  # lets it take CUDA tensors

    config = faiss.GpuIndexFlatConfig()
    config.device = int(device.partition(":")[2])
    index = faiss.GpuIndexFlatL2(faiss.StandardGpuResources(), references.shape[1], config)
    index.add(_floats(references))
    return Searcher(_to_device(device, "float32"), lambda queries, k: index.search(queries, k)[1])


def _flashlib(references: np.ndarray, device: str, autotune: bool = True) -> Searcher:
    from flashlib import flash_knn

    convert = _to_device(device, "bfloat16")  # holds every byte exactly
    stored = convert(references)
    return Searcher(
        convert, lambda q, k: flash_knn(q, stored, k, return_distances=False, autotune=autotune)
    )


def _cuml(references: np.ndarray, device: str) -> Searcher:
    import torch
    from cuml.neighbors import NearestNeighbors

    convert = _to_device(device, "float32")
    model = NearestNeighbors(algorithm="brute", output_type="cupy").fit(convert(references))
    return Searcher(
        convert, lambda q, k: torch.as_tensor(model.kneighbors(q, k, return_distance=False))
    )


OURS, OURS_PLAIN, OURS_INT8 = "digitknn", "our plain torch", "our int8 product"
PEERS = (
    Peer(OURS_PLAIN, "torch", ("cuda", "cpu"), _ours_plain),
    Peer(OURS, "torch", ("cuda", "cpu"), _ours),
    Peer("torch.cdist + topk", "torch", ("cuda", "cpu"), _cdist),
    Peer(OURS_INT8, "torch", ("cuda",), _ours_int8),
    Peer("half product + topk", "torch", ("cuda",), _half_product, exact=False),
    Peer(
        "FlashLib",
        "flashlib",
        ("cuda",),
        _flashlib,
        exact=False,
        first_build=partial(_flashlib, autotune=False),
    ),
    Peer("FAISS GPU", "faiss", ("cuda",), _faiss_gpu, attribute="StandardGpuResources"),
    Peer("cuML", "cuml", ("cuda",), _cuml),
    Peer("scikit-learn", "sklearn", ("cpu",), _scikit_learn),
    Peer("FAISS flat", "faiss", ("cpu",), _faiss),
    Peer("FAISS Panorama", "faiss", ("cpu",), _faiss_panorama),
)
