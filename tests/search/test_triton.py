import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from oracle import assert_exact, random_bytes

from digitknn import Index

pytest.importorskip("triton")
SHARED_MEMORY = {80: 163 << 10, 86: 99 << 10, 90: 227 << 10}  # for one block


@pytest.mark.parametrize("capability", SHARED_MEMORY)
def test_every_configuration_compiles(capability):
    script = Path(__file__).with_name("compile_kernels.py")
    environment = os.environ | {"TRITON_INTERPRET": "0", "PYTHONPATH": str(script.parents[2])}
    kernels = json.loads(
        subprocess.check_output([sys.executable, script, str(capability)], env=environment)
    )
    assert all(shared <= SHARED_MEMORY[capability] for shared, _ in kernels.values())
    for name in ("many", "few"):
        assert re.search(r"mma\.\S*s32\.s8\.s8", kernels[name][1])


def test_ties_across_shards(triton_on_cpu, monkeypatch):
    monkeypatch.setattr("digitknn.search.cuda.fused.SHARD", 1024)
    references = random_bytes(2053, 6) // 128
    assert_exact(Index(references, device="cpu", backend="triton"), references, references[-2:], 45)


@pytest.mark.cuda
def test_many_shards_on_a_card():
    references = random_bytes(200_000, 8) // 64
    assert_exact(Index(references, device="cuda"), references, references[-50:], 100)


@pytest.mark.cuda
def test_offsets_past_two_to_the_31():
    from digitknn.search.cuda.fused import FusedSearch

    if torch.cuda.mem_get_info()[0] < 8 << 30:
        pytest.skip("needs 8 GB free on the card")
    references = torch.from_numpy(random_bytes(1000, 1024)).cuda()
    own = torch.arange(2_200_000, device="cuda") % 1000
    assert torch.equal(FusedSearch(references, 2).search(references[own], 3).indices[:, 0], own)
