"""How good the recent predictions were. Every figure is importance-weighted, and `None` where undefined."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SIGNIFICANT_Z = 4  # standard errors


class Scores(NamedTuple):
    """Scores in no order, each given before its example was learned."""

    logits: NDArray[Any]
    labels: NDArray[Any]  # 0 or 1
    weights: NDArray[Any]  # importance, above zero


def finite(value: float | None) -> float | None:
    """The value, or None in place of NaN or an infinity."""
    return float(value) if value is not None and math.isfinite(value) else None


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return finite(float(numerator) / float(denominator)) if numerator is not None and denominator else None


class Quality:
    """Log loss, calibration and AUC of a window of scores."""

    def __init__(self, scores: Scores) -> None:
        self._logits = np.clip(scores.logits.astype(np.float64), -1e100, 1e100)  # squares stay finite
        self._positive = scores.labels > 0
        weights = scores.weights.astype(np.float64)
        self._shares = weights / weights.sum()

    @cached_property
    def label_rate(self) -> float | None:
        return _ratio(self._mean(self._positive), self._mean(np.ones_like(self._shares)))

    @cached_property
    def log_loss(self) -> float | None:
        return self._mean(self.losses)

    @cached_property
    def base_rate_log_loss(self) -> float | None:
        """The loss of always predicting these examples' own label rate."""
        return self._mean(self._base_rate_losses)

    @property
    def normalised_entropy(self) -> float | None:
        """Log loss over the base rate's; below 1, the model beats the base rate."""
        return _ratio(self.log_loss, self.base_rate_log_loss)

    @property
    def excess_loss_z_score(self) -> float | None:
        """By how many standard errors the loss exceeds the base rate's."""
        excess = self.losses - self._base_rate_losses
        mean = self._mean(excess)
        if mean is None or not self.base_rate_log_loss:
            return None
        return _ratio(mean, self._standard_error((excess - mean) ** 2))

    @property
    def calibration(self) -> float | None:
        """Predicted positives over observed ones."""
        return _ratio(self._mean(self._probabilities), self.label_rate)

    @property
    def calibration_z_score(self) -> float | None:
        """By how many standard errors predicted positives exceed observed ones."""
        residuals = self._probabilities - self._positive
        expected = self._standard_error(self._probabilities * (1 - self._probabilities))
        # Either estimate alone is too small when a rare label turns up far more, or far less, than predicted.
        return _ratio(self._mean(residuals), max(expected, self._standard_error(residuals**2)))

    @property
    def roc_auc(self) -> float | None:
        """The chance that a positive outranks a negative; a tie counts half."""
        ranks = np.unique(self._logits, return_inverse=True)[1]
        positives = np.bincount(ranks, self._shares * self._positive)
        negatives = np.bincount(ranks, self._shares * ~self._positive)
        outranked = np.cumsum(negatives) - negatives / 2
        return _ratio((positives * outranked).sum(), positives.sum() * negatives.sum())

    @property
    def pr_auc(self) -> float | None:
        """Average precision: the mean, over the positives, of the precision among all that score as high."""
        ranks = np.unique(-self._logits, return_inverse=True)[1]
        positives = np.bincount(ranks, self._shares * self._positive)
        precisions = np.cumsum(positives) / np.cumsum(np.bincount(ranks, self._shares))
        return _ratio((positives * precisions).sum(), positives.sum())

    @property
    def is_worse_than_base_rate(self) -> bool:
        """By over 1%, and by more than chance explains. The alert has the same bounds."""
        return (self.normalised_entropy or 0) > 1.01 and (self.excess_loss_z_score or 0) > SIGNIFICANT_Z

    def effective_examples(self, positive: bool) -> float:
        """How many equally weighted examples would say as much as those with this label (Kish's size)."""
        shares = self._shares[self._positive == positive]
        return round(_ratio(shares.sum() ** 2, (shares**2).sum()) or 0.0, 6)

    def calibration_curve(self, groups: int = 10) -> list[dict[str, float | None]]:
        """Mean prediction, label rate and its standard error, in equal groups by rising score."""
        curve = []
        for group in filter(len, np.array_split(np.argsort(self._logits), groups)):
            if (total := self._shares[group].sum()) > 0:
                shares = self._shares[group] / total
                observed = min(1.0, (shares * self._positive[group]).sum())
                error = math.sqrt(observed * (1 - observed) * (shares**2).sum())
                predicted = finite((shares * self._probabilities[group]).sum())
                curve.append({"predicted": predicted, "observed": float(observed), "error": error})
        return curve

    @cached_property
    def _probabilities(self) -> NDArray[Any]:
        return np.asarray(1 / (1 + np.exp(-np.maximum(self._logits, -700))))

    @cached_property
    def losses(self) -> NDArray[Any]:
        """The log loss of each score."""
        against = np.where(self._positive, -self._logits, self._logits)
        return np.asarray(np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))

    @cached_property
    def _base_rate_losses(self) -> NDArray[Any]:
        rate = self.label_rate
        if rate is None or not 0 < rate < 1:
            return np.zeros(len(self._shares))
        return np.asarray(np.where(self._positive, -math.log(rate), -math.log1p(-rate)))

    def _mean(self, values: NDArray[Any]) -> float | None:
        return finite((self._shares * values).sum()) if len(values) else None

    def _standard_error(self, variances: NDArray[Any]) -> float:
        return math.sqrt((self._shares**2 * variances).sum())
