"""Choosing a device, and saying what it is."""

import platform
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import torch

from digitknn._utils.notices import say_once
from digitknn.errors import InputError

DeviceLike = str | torch.device
INSTALL_PAGE = "https://pytorch.org/get-started/locally/"
# "auto" leaves a card that has less free. A recognizer's references and one batch fit in this.
MIN_FREE_BYTES = 1 << 30


def why_no_cuda() -> str:
    """Why the device "auto" is the CPU."""
    if _has_cuda():
        return _why_not_auto(0) or "it was not asked for"
    if platform.system() == "Darwin":
        return "a Mac has no CUDA, and digitknn does not use Apple's GPU"
    if torch.version.cuda is None:
        return f"this torch was built without CUDA (see {INSTALL_PAGE})"
    return _fault_of_driver() or "no CUDA card was found"


def resolve_device(device: DeviceLike = "auto") -> torch.device:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into a device that is present and can be used."""
    if device == "auto":
        return _best_device()
    kind, _, number = str(device).partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or (number and not number.isdecimal()):
        raise InputError(f"unknown device {str(device)!r}: use auto, cpu, cuda or cuda:N")
    if not _has_cuda():
        raise InputError(f"cannot use {device}: {why_no_cuda()}; use the device auto or cpu")
    card = int(number) if number else _current_card()
    if card >= torch.cuda.device_count():
        last = torch.cuda.device_count() - 1
        raise InputError(f"cannot use {device}: the cards here are cuda:0 to cuda:{last}")
    if reason := _lack_of_kernels(card):
        raise InputError(f"cannot use {device}: {reason}")
    return torch.device("cuda", card)


def cpu_if_card_is_full[Result](
    work: Callable[[torch.device], Result], device: torch.device, may_leave: bool = True
) -> Result:
    """`work(device)`. If a card runs out of memory, it is done again on the CPU, with one line."""
    try:
        return work(device)
    except RuntimeError as error:
        if device.type == "cpu" or not is_out_of_memory(error):
            raise
    if not may_leave:
        raise InputError(f"{device} ran out of memory: free some, or use the back end auto")
    say_once(f"Using the CPU: {device} ran out of memory.")
    return work(torch.device("cpu"))


def is_out_of_memory(error: Exception) -> bool:
    """Only torch's own allocator raises a type of its own. CUDA and cuBLAS say it in words."""
    in_words = re.search("out of memory|ALLOC_FAILED|can't allocate memory", str(error))
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(in_words)


def first_line(error: Exception) -> str:
    """CUDA's errors go on with lines of advice on debugging."""
    return str(error).strip().partition("\n")[0].rstrip(".")


def free_bytes(card: torch.device) -> int:
    """What torch can still allocate there, with what it holds in reserve."""
    cached = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
    return torch.cuda.mem_get_info(card)[0] + cached


def _best_device() -> torch.device:
    if _has_cuda():
        for card in (_current_card(), *range(torch.cuda.device_count())):
            if not _why_not_auto(card):
                return torch.device("cuda", card)
    if _has_cuda() or _fault_of_driver():  # there is a card, so the person expects it to be used
        say_once(f"Using the CPU: {why_no_cuda()}.")
    return torch.device("cpu")


def _has_cuda() -> bool:
    with warnings.catch_warnings(action="ignore"):  # `_fault_of_driver` says it in one line
        return torch.cuda.is_available()


def _fault_of_driver() -> str | None:
    """`is_available` is just false then. Starting CUDA raises an error with the cause."""
    if torch.version.cuda is None:
        return None
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        if found := re.search(r"too old \(found version (\d+)", str(error)):
            major, minor = divmod(int(found[1]) // 10, 100)  # 12040 is 12.4
            return (
                f"the NVIDIA driver is too old: it runs CUDA {major}.{minor}, and this torch needs "
                f"{torch.version.cuda}; update it, or install an older build from {INSTALL_PAGE}"
            )
        if found := re.search(r"Error 80[34]: [^.\n]*", str(error)):  # mismatched, as after updates
            return f"the NVIDIA driver does not start ({found[0]}); restart, or install it again"
    return None


def _why_not_auto(card: int) -> str | None:
    if reason := _lack_of_kernels(card):
        return reason
    try:
        free = free_bytes(torch.device("cuda", card))
    except RuntimeError as error:  # too full to start on, or reserved by another program
        return f"cuda:{card} does not start ({first_line(error)})"
    if free < MIN_FREE_BYTES:
        return f"cuda:{card} has less than {MIN_FREE_BYTES >> 30} GB of memory free"
    return None


def _current_card() -> int:
    # The first call starts CUDA, and torch then warns at length of what we say in one line.
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.current_device()


def _lack_of_kernels(card: int) -> str | None:
    """`is_available` is true even for a card on which the first operation would crash."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built:  # not a build for NVIDIA's cards
        return None
    with warnings.catch_warnings(action="ignore"):
        capability = torch.cuda.get_device_capability(card)
    for kind, major, minor in built:
        # Machine code runs on later cards of its generation, and PTX on all later ones.
        is_alike = kind == "compute" or int(major) == capability[0]
        if is_alike and (int(major), int(minor)) <= capability:
            return None
    name, version = torch.cuda.get_device_name(card), "{}.{}".format(*capability)
    return (
        f"this torch has no kernels for the {name} (compute capability {version}); "
        f"install a build that has, from {INSTALL_PAGE}"
    )


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    model = next(models, platform.processor() or platform.machine())
    instructions = torch.backends.cpu.get_cpu_capability()
    return f"{model} ({instructions})"


def synchronize(device: torch.device) -> None:
    """Wait for queued work, so that a clock measures the work and not its launch."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
