"""The one account of a vote. The page, the reports, the figure and the JSON all show it."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from digitknn._utils.constants import Ties
from digitknn.recognition.methods import Method
from digitknn.recognition.references import Origin

TIE_RULES = {"nearest": "the class with the nearest member", "lowest": "the lowest label"}
DISTANCE_NAMES = {
    "euclidean": "squared distance",
    "manhattan": "Manhattan distance",
    "cosine": "cosine distance",
}


class Voter(NamedTuple):
    origin: Origin
    index: int  # type: ignore[assignment]  # among the references of that origin
    label: int
    distance: float  # between the method's vectors, as `Index` has it
    weight: float
    score: float  # what it was ranked by: its distance, unless it was re-ranked or taught


class Tally(NamedTuple):
    """One label's votes."""

    label: int
    voters: int
    weight: float
    percent: int


class Account(NamedTuple):
    verdict: str
    tally: list[Tally]  # of every label that has a voter, the winner first; it adds up to 100%
    weighing: str  # how the weights arise
    notes: list[str]  # on a tie, a re-ranking, and drawn or taught voters
    legend: str  # what stands below each voter
    has_scores: bool  # they differ from the distances
    decimals: int  # enough for the weights as shown to give the answer

    def format_weight(self, weight: float) -> str:
        return f"{weight:.{self.decimals}f}"

    def to_json(self) -> dict[str, Any]:
        tally = [entry._asdict() for entry in self.tally]
        return {"tally": tally, "weighing": self.weighing, "notes": self.notes}


def account_of(
    voters: list[Voter],
    digit: int,
    method: Method,
    reason: str | None,
    tie_rule: Ties | None,
    close_call: bool,
) -> Account:
    """`tie_rule` is the one that decided, if any did."""
    tally, origins = _tally(voters, digit), {voter.origin for voter in voters}
    is_scaled = "taught" in origins and method.taught_scale != 1
    has_scores = close_call or is_scaled
    distance = DISTANCE_NAMES[method.metric]
    verdict = f"{digit}, with {tally[0].percent}% of the vote."
    return Account(
        verdict=f"{verdict} Unsure: {reason}." if reason else verdict,
        tally=tally,
        weighing=_weighing(voters, method, "score" if has_scores else "distance"),
        notes=_notes(tally, origins, method, tie_rule, close_call),
        legend=f"label, weight, score and ({distance})"
        if has_scores
        else f"label, weight and {distance}",
        has_scores=has_scores,
        decimals=_decimals(voters, digit, method),
    )


def _tally(voters: list[Voter], winner: int) -> list[Tally]:
    weights: dict[int, list[float]] = {winner: []}
    for voter in voters:
        weights.setdefault(voter.label, []).append(voter.weight)
    totals = {label: sum(each) for label, each in weights.items()}
    labels = sorted(totals, key=lambda label: (label != winner, -totals[label]))
    exact = [100 * totals[label] / sum(totals.values()) for label in labels]
    # The largest remainder method: rounding each share by itself could give 99 or 101.
    percents = [math.floor(share) for share in exact]
    by_remainder = sorted(range(len(labels)), key=lambda n: percents[n] - exact[n])
    for n in by_remainder[: 100 - sum(percents)]:
        percents[n] += 1
    return [
        Tally(label, len(weights[label]), totals[label], percent)
        for label, percent in zip(labels, percents, strict=True)
    ]


def _weighing(voters: list[Voter], method: Method, measure: str) -> str:
    first, last = voters[0].score, voters[-1].score
    if len(voters) == 1:
        return "The nearest decides alone."
    if method.weights == "uniform":
        return f"Each of the {len(voters):,} nearest has one vote."
    if first == 0:
        return "Exact matches have a weight of 1, and leave none for the others."
    if first == last:
        return "All are equally near, so each has a weight of 1."
    return (
        f"Nearer voters weigh more, from 1 for the first to 0 for the last: "
        f"weight = ((last − own {measure}) ÷ (last − first))²."
    )


def _notes(
    tally: list[Tally],
    origins: Collection[str],
    method: Method,
    tie_rule: Ties | None,
    close_call: bool,
) -> list[str]:
    notes, scale = [], method.taught_scale
    if tie_rule:
        tied = sorted(each.label for each in tally if math.isclose(each.weight, tally[0].weight))
        between = " and ".join(map(str, tied))
        notes.append(f"Tie: {between} have equal votes, so it goes to {TIE_RULES[tie_rule]}.")
    if close_call:
        notes.append(
            f"Re-ranked: this was a close call, so the {method.depth} nearest were "
            "compared again, letting strokes bend a little. That gave each its score."
        )
    if "drawn" in origins:
        notes.append(
            "Drawn: not from MNIST, but drawn by digitknn, for forms and pens that MNIST lacks."
        )
    if "taught" in origins:
        favour = f" They count for more: a score is multiplied by {scale}." if scale != 1 else ""
        notes.append(f"Taught: one of your own examples.{favour}")
    return notes


def _decimals(voters: list[Voter], digit: int, method: Method) -> int:
    if method.weights == "uniform":
        return 0
    rivals = {voter.label for voter in voters} - {digit}

    def shown(label: int, decimals: int) -> int:
        own = (voter.weight for voter in voters if voter.label == label)
        return sum(round(weight * 10**decimals) for weight in own)

    clear = (n for n in range(2, 9) if all(shown(digit, n) > shown(rival, n) for rival in rivals))
    return next(clear, 2)
