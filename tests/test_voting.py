from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from digitknn.voting import vote, weigh, winners_by_k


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
        ("margin", [0, 0, 16], [1, 1, 0]),
        ("margin", [2, 6, 10], [1, 0.25, 0]),
        ("margin", [0, 1, 10], [1, 0, 0]),
        ("margin", [7, 7, 7], [1, 1, 1]),
        ("margin", [7], [1]),
    ],
)
def test_weights(weights, distances, expected):
    assert weigh(torch.tensor([distances]), weights).tolist() == [expected]


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 3, 5, 9]), st.integers(0, 2)), min_size=1, max_size=9
    ),
    st.sampled_from(["uniform", "margin"]),
    st.sampled_from(["nearest", "lowest"]),
)
def test_running_sums_give_each_ks_own_vote(voters, weights, ties):
    distances, labels = torch.tensor([sorted(voters, key=lambda voter: voter[0])]).unbind(2)
    for k, winner in enumerate(winners_by_k(labels, distances, weights, 3, ties)[0], 1):
        assert winner == vote(labels[:, :k], weigh(distances[:, :k], weights), 3, ties).winners
