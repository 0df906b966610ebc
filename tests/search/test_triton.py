import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from oracle import assert_exact, random_bytes

from digitknn import Index

pytest.importorskip("triton")


def test_kernels_launch_on_every_architecture_and_compile_only_once():
    script = Path(__file__).with_name("launch_kernels.py")
    environment = os.environ | {"TRITON_INTERPRET": "0", "PYTHONPATH": str(script.parents[2])}
    command = [sys.executable, script, "80", "86", "89", "90", "120"]
    results = json.loads(subprocess.check_output(command, env=environment))
    assert len(results) == 5
    for result in results.values():
        assert result["recompiled"] == []
        products = [each for each in result["kernels"] if each["name"] == "keep_best_per_group"]
        assert [each["int8"] for each in products] == [True, True]
        assert [each["spilled"] for each in result["kernels"]] == [0] * 4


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
