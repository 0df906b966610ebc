"""The rule for an unsure number, and its reason in a user's words."""

import re

import numpy as np

from digitknn.reading.choosing import Choice
from digitknn.reading.model import Additive
from digitknn.reading.readings import UNREAD

SURE = 0.82  # the probability of being right; see docs/pictures.md for what it gives
WORTH_NAMING = 0.2  # the probability of another reading
TURNED = "the page may be upside down or sideways"

# What it means to a user when one of these measures speaks most against a number.
CAUSES = {
    "its ink could be cut or read another way": (
        "doubt of all",
        "doubt of a digit",
        "doubt of a piece",
        "cut",
    ),
    "a mark may be stray ink": ("doubt of a mark", "marks", "mark at an end"),
    "a speck may be a mark": (
        "doubt of a skip",
        "hidden mark",
        "loose dots",
        "loose dots, in a drawing",
        "stacked dots",
        "skipped within",
        "skipped mid-line",
    ),
    "a digit is unlike the known ones": (
        "furthest from digits",
        "mean distance",
        "most split vote",
    ),
    "a digit may be a letter or a sign": ("nearest to others", "cut 1s", "widest digit"),
    "some of its ink is faint": ("faintest digit", "faint ink left out", "ink left out"),
    "a stroke may have been taken for a rule": ("erased within", "erased around"),
    "its digits are not level, as with raised cents": (
        "raised digit",
        "smaller last two",
        "highest foot",
    ),
    "the picture's border cuts it": ("cut by the border",),
}


def is_in_doubt(choice: Choice) -> bool:
    return choice.probability < SURE or _plain_reason(choice) is not None


def reason_for(choice: Choice, text: str, model: Additive) -> str | None:
    """Why a number that is read as `text` is unsure, whatever the votes on its digits are."""
    if not is_in_doubt(choice):
        return None
    rival = rival_of(choice, text)
    return _plain_reason(choice) or (
        f"it could also be {rival}" if rival else _main_cause(choice, model)
    )


def rival_of(choice: Choice, text: str) -> str | None:
    """The likeliest reading at its place that is not `text`, if it is worth naming."""
    likely = (draft.text for draft, probability in choice.plausible if probability > WORTH_NAMING)
    return next((each for each in likely if each.replace(",", ".") != text.replace(",", ".")), None)


def _plain_reason(choice: Choice) -> str | None:
    if choice.draft.is_struck_out:
        return "it is struck out"
    if choice.draft.unread:
        return f"{UNREAD}; it may be a letter or a sign"
    if choice.draft.measures["joined 1s"]:
        return "its two 1s are joined, and may be a letter"  # an M, N, U or V
    if re.search(r"[.,/-]{2}|^/|/$", choice.draft.text):
        return "its marks make no number"
    return None


def _main_cause(choice: Choice, model: Additive) -> str:
    """The cause whose measures fall furthest short of the best that they can add."""
    measures = {name: np.array([value]) for name, value in choice.draft.measures.items()}
    weights, names = model.weights[:, 0], np.array(model.measures)
    added = model.ramps(measures)[0] * weights

    def shortfall(name: str) -> float:
        return float(weights[names == name].cumsum().max(initial=0) - added[names == name].sum())

    return max(CAUSES, key=lambda cause: sum(map(shortfall, CAUSES[cause])))
