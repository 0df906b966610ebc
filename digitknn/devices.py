"""Choosing a device, and saying what it is."""

import platform
import re
import warnings
from pathlib import Path

import torch

from digitknn._utils.notices import say_once
from digitknn.errors import InputError

DeviceLike = str | torch.device
INSTALL_PAGE = "https://pytorch.org/get-started/locally/"


def why_no_cuda() -> str:
    """Why the device "auto" is the CPU."""
    if torch.cuda.is_available():
        return _lack_of_kernels(0) or "it was not asked for"
    if platform.system() == "Darwin":
        return "a Mac has no CUDA, and digitknn does not use Apple's GPU"
    if torch.version.cuda is None:
        return f"this torch was built without CUDA (see {INSTALL_PAGE})"
    return "no CUDA card was found"


def resolve_device(device: DeviceLike = "auto") -> torch.device:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into a device that is present and can be used."""
    if device == "auto":
        return _best_device()
    kind, _, number = str(device).partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or (number and not number.isdecimal()):
        raise InputError(f"unknown device {str(device)!r}: use auto, cpu, cuda or cuda:N")
    if not torch.cuda.is_available():
        raise InputError(f"cannot use {device}: {why_no_cuda()}; use the device auto or cpu")
    card = int(number) if number else _current_card()
    if card >= torch.cuda.device_count():
        last = torch.cuda.device_count() - 1
        raise InputError(f"cannot use {device}: the cards here are cuda:0 to cuda:{last}")
    if reason := _lack_of_kernels(card):
        raise InputError(f"cannot use {device}: {reason}")
    return torch.device("cuda", card)


def _best_device() -> torch.device:
    if torch.cuda.is_available():
        for card in (_current_card(), *range(torch.cuda.device_count())):
            if not _lack_of_kernels(card):
                return torch.device("cuda", card)
        say_once(f"Using the CPU: {why_no_cuda()}.")
    return torch.device("cpu")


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
