"""Choosing a device, and saying what it is."""

import platform
from pathlib import Path

import torch

from digitknn.errors import InputError

DeviceLike = str | torch.device


def why_no_cuda() -> str:
    if torch.version.cuda is None:
        return "this torch was built without CUDA (see https://pytorch.org/get-started/locally/)"
    return "no CUDA card was found"


def resolve_device(device: DeviceLike = "auto") -> torch.device:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into a device that is present."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = str(device).partition(":")
    if kind == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or (number and not number.isdecimal()):
        raise InputError(f"unknown device {str(device)!r}: use auto, cpu, cuda or cuda:N")
    if not torch.cuda.is_available():
        raise InputError(f"cannot use {device}: {why_no_cuda()}; use the device auto or cpu")
    card = int(number) if number else torch.cuda.current_device()
    if card >= torch.cuda.device_count():
        last = torch.cuda.device_count() - 1
        raise InputError(f"cannot use {device}: the cards here are cuda:0 to cuda:{last}")
    return torch.device("cuda", card)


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
