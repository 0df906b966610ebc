from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from digitknn.voting import vote, weigh


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12))
def test_the_majority_wins_and_ties_follow_the_rule(labels):
    counts = Counter(labels)
    leaders = [label for label in counts if counts[label] == max(counts.values())]
    ballots = torch.tensor([labels]), torch.ones(1, len(labels)), 5
    assert vote(*ballots, "nearest").winners == leaders[0]
    assert vote(*ballots, "lowest").winners == min(leaders)
    assert vote(*ballots, "lowest").tied == (len(leaders) > 1)


@pytest.mark.parametrize(
    ("weights", "distances", "expected"),
    [
        ("uniform", [0, 4, 16], [1, 1, 1]),
        ("distance", [1, 4, 16], [1, 0.5, 0.25]),
        ("distance", [0, 0, 16], [1, 1, 0]),
        ("margin", [2, 6, 10], [1, 0.25, 0]),
        ("margin", [0, 1, 10], [1, 0, 0]),
        ("margin", [7, 7, 7], [1, 1, 1]),
        ("margin", [7], [1]),
    ],
)
def test_weights(weights, distances, expected):
    assert weigh(torch.tensor([distances]), weights).tolist() == [expected]
