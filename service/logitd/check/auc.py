"""How well each field alone tells the labels apart, for all fields at once."""

from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array

SMOOTHING = 2.0  # examples at the base rate that every value starts with


class FieldCells(NamedTuple):
    """Columns with a row for each cell: what one example holds in one field."""

    field: Array  # fields are numbered from 0
    example: Array
    of_entry: Array
    fields: int


def auc_by_value(cells: FieldCells, tokens: Array, labels: Array) -> Array:
    """Each field's AUC by target encoding. Rates come from the other half of the sample, so ids earn nothing."""
    groups = 2 * np.random.default_rng(0).integers(2, size=len(labels)) + labels  # half and label
    totals = np.bincount(groups, minlength=4).reshape(2, 2)
    cell_groups = groups[cells.example]
    entry_groups = cell_groups[cells.of_entry]
    log_odds = _log_odds_ratios(_count(tokens, entry_groups, int(tokens.max(initial=0)) + 1), totals)
    scores = np.bincount(cells.of_entry, log_odds[tokens, entry_groups // 2], len(cells.field))
    # The examples that lack a field stand as four weighted cells, one for each group.
    absent = totals - _count(cells.field, cell_groups, cells.fields)
    margin = _pair_margin(
        np.concatenate([cells.field, np.repeat(np.arange(cells.fields), 4)]),
        np.concatenate([scores, np.repeat(_log_odds_ratios(absent, totals).ravel(), 2)]),
        np.concatenate([labels[cells.example], np.tile([False, True], 2 * cells.fields)]),
        np.concatenate([np.ones(len(scores)), absent.ravel()]),
        cells.fields,
    )
    auc: Array = 0.5 + margin / (2 * totals.sum(axis=0).prod())
    return auc


def auc_by_magnitude(field: Array, numbers: Array, of_numbers: Array, labels: Array, fields: int) -> Array:
    """Each field's AUC when ranked by its number. Examples that lack one go to whichever end suits them."""
    negatives, positives = np.bincount(2 * field + of_numbers, minlength=2 * fields).reshape(-1, 2).T
    all_negatives, all_positives = np.bincount(labels, minlength=2)
    margin = abs(_pair_margin(field, numbers, of_numbers, np.ones(len(field)), fields))
    margin += abs(positives * all_negatives - negatives * all_positives)
    auc: Array = 0.5 + margin / (2 * all_positives * all_negatives)
    return auc


def _count(things: Array, groups: Array, length: int) -> Array:
    return np.bincount(4 * things + groups, minlength=4 * length).reshape(-1, 2, 2)


def _log_odds_ratios(counts: Array, totals: Array) -> Array:
    """For each thing and half: its log odds ratio in the other half."""
    priors = SMOOTHING * (totals + 1) / (totals + 1).sum(axis=1, keepdims=True)
    ratios = counts / priors + 1
    log_odds: Array = np.log(ratios[:, ::-1, 1] / ratios[:, ::-1, 0])
    return log_odds


def _pair_margin(field: Array, scores: Array, labels: Array, weights: Array, fields: int) -> Array:
    """By field: the pairs in which the positive scores higher, less those in which the negative does."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    ties, tie_of = np.unique(field * len(distinct) + ranks, return_inverse=True)
    negatives, positives = np.bincount(2 * tie_of + labels, weights, 2 * len(ties)).reshape(-1, 2).T
    owner = ties // max(1, len(distinct))
    in_field = np.bincount(owner, negatives, fields)
    above = np.cumsum(in_field)[owner] - np.cumsum(negatives)
    below = in_field[owner] - above - negatives
    return np.bincount(owner, positives * (below - above), fields).astype(float)
