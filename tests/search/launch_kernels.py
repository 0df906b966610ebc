"""Searches through Triton's real launch path, for a card that need not be there.

A stand-in driver takes the place of CUDA's. Binding, specialising, compiling and the check of
shared memory all run; only the launch does nothing. Prints what was compiled, and when.
"""

import json
import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from digitknn.search.cuda import fused, tiles

SHARED_KB = {80: 163, 86: 99, 89: 99, 90: 227, 120: 99}  # for one block


def stand_in(capability, loaded):
    def load_binary(name, binary, shared, device):
        with tempfile.NamedTemporaryFile() as file:
            file.write(binary)
            file.flush()
            tool = triton.knobs.nvidia.cuobjdump.path
            usage, code = (
                subprocess.check_output(
                    [tool, option, file.name], text=True, stderr=subprocess.DEVNULL
                )
                for option in ("-res-usage", "-sass")
            )
        registers, stack = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
        facts = {"name": name, "shared": shared, "registers": registers, "spilled": stack}
        loaded.append(facts | {"int8": bool(re.search("I(G?)MMA", code))})
        return object(), object(), registers, stack, 1024

    properties = {"max_shared_mem": SHARED_KB[capability] << 10}
    return SimpleNamespace(
        get_current_device=lambda: capability,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
        launcher_cls=lambda source, metadata: lambda *arguments: None,
        utils=SimpleNamespace(
            load_binary=load_binary,
            unload_module=lambda module: None,
            get_device_properties=lambda device: properties,
        ),
    )


def search(n, width, n_queries, k):
    rows = torch.randint(256, (n + n_queries + 1, width), dtype=torch.uint8)
    fused.FusedSearch(rows[:n], 2).search(rows[n + 1 :], k)


def compile_for(capability):
    loaded = []
    triton.runtime.driver.set_active(stand_in(capability, loaded))
    tiles.capability = lambda device: divmod(capability, 10)
    for n_queries in (1, 40):  # as the self-check does
        search(150, 176, n_queries, 25)
    first = len(loaded)
    for case in [(3000, 784, 1, 1), (1, 1, 16, 1), (2000, 432, 33, 16), (70_000, 3, 128, 40)]:
        search(*case)
    return {"kernels": loaded[:first], "recompiled": loaded[first:]}


if __name__ == "__main__":
    print(json.dumps({name: compile_for(int(name)) for name in sys.argv[1:]}))
