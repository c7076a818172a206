"""The served model: a weighted sum of each optimizer's last weights and of their average, and a constant.

The coefficients are fitted to the logits of a snapshot, which has not seen the last few examples. Fresh weights
would earn a share by echoing the last labels, which is of no use to a prediction that comes later.

With s those logits and a 1, the online Newton step is
q = σ(a·s);  u = S·s;  k = 1 / (1 + h·s·u);  a −= k(q−y)u;  S −= k·h·uuᵀ,  where h is about q(1−q).
"""

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, kernel, pinned
from logitd.compiled.primitives import rarely
from logitd.model.logistic import loss, probability

MOST_INPUTS = 9  # two for each of four optimizers, and the constant
CLIP = 12.0
PRIOR_VARIANCE = 0.03  # S starts at this times the identity ...
FORGETTING = 3e-7  # ... and grows by this for each unit of curvature, so that the blend can follow a change
MEMORY = 10_000  # examples, for the running means

# A record for each input: an optimizer's snapshot, then its average, and so on. The constant comes last.
BLEND = np.dtype(
    [
        ("coefficient", "f8"),
        ("in_snapshot", "f8"),  # the coefficient when the last snapshot was taken
        ("covariance", "f8", (MOST_INPUTS,)),  # this input's row of S
        ("prior", "f8"),  # its variance at the start; zero if the coefficient is fixed
        ("mean_logit", "f8"),
        ("loss", "f8"),  # this and the next are fading sums, where there are several optimizers
        ("importance", "f8"),
        ("logit", "f8"),
        ("direction", "f8"),  # u
    ]
)


def new_blend(optimizers: int, textbook: bool) -> Array:
    """It starts with the first optimizer alone. Under --textbook, only several optimizers' last weights mix."""
    blend = np.zeros(2 * optimizers + 1, BLEND)
    if textbook:
        blend["coefficient"][0] = 1.0
        blend["prior"][:-1:2] = PRIOR_VARIANCE if optimizers > 1 else 0.0
    else:
        blend["coefficient"][:2] = 0.5
        blend["prior"] = PRIOR_VARIANCE
        blend["prior"][2:-1] /= 4  # the other optimizers need more evidence
    blend["in_snapshot"] = blend["coefficient"]
    blend["covariance"] = blend["prior"][:, None] * np.eye(len(blend), MOST_INPUTS)
    return blend


@pinned
@kernel
def combine(blend: Array, logits: Array, steps: Array) -> None:
    """Give each step the logit of the last snapshot's blend, and learn the coefficients. `logits` is by input."""
    for row in range(len(steps)):
        step = steps[at(row)]
        step.logit = 0.0
        clipped = 0.0
        for k in range(len(blend)):
            own = blend[at(k)]
            logit = logits[at(k), at(row)]
            own.logit = max(-CLIP, min(logit, CLIP))
            own.mean_logit += (own.logit - own.mean_logit) / MEMORY
            step.logit += own.in_snapshot * logit
            clipped += own.coefficient * own.logit
        if len(blend) > 3:
            _add_losses(blend, step)
        if step.is_unseen:
            _newton_step(blend, probability(clipped), step)
        if step.snapshot_age:
            for k in range(len(blend)):
                blend[at(k)].in_snapshot = blend[at(k)].coefficient


@inline
def _add_losses(blend: Array, step: Record) -> None:
    for k in range(0, len(blend) - 1, 2):
        own = blend[at(k)]
        own.loss += step.weight * loss(own.logit, step.label) - own.loss / MEMORY
        own.importance += step.weight - own.importance / MEMORY


@inline
def _newton_step(blend: Array, predicted: float, step: Record) -> None:
    spread = 0.0
    for k in range(len(blend)):
        own = blend[at(k)]
        own.direction = 0.0
        for j in range(len(blend)):
            own.direction += own.covariance[j] * blend[at(j)].logit
        spread += own.logit * own.direction
    error = step.importance * (predicted - step.label)
    curvature = step.importance * predicted * (1 - predicted)
    # A confident mistake has next to no curvature, and would throw the coefficients far.
    reach = error / (1 + max(curvature, abs(error) / 2) * spread)
    shrinkage = curvature / (1 + curvature * spread)
    for k in range(len(blend)):
        own = blend[at(k)]
        own.coefficient -= reach * own.direction
        for j in range(len(blend)):
            own.covariance[j] -= shrinkage * (own.direction * blend[at(j)].direction)
    _keep_positive(blend)
    _forget(blend, FORGETTING * curvature)


@inline
def _keep_positive(blend: Array) -> None:
    """Last weights are served fresher than they were fitted, and a negative share would invert their echo."""
    for k in range(0, len(blend) - 1, 2):
        own = blend[at(k)]
        if rarely(own.coefficient < 0) and own.covariance[k] > 0:
            shortfall = own.coefficient / own.covariance[k]
            for j in range(len(blend)):  # the others make up for it as well as they can
                blend[at(j)].coefficient -= shortfall * own.covariance[j]


@inline
def _forget(blend: Array, amount: float) -> None:
    """Loosen each coefficient. The constant moves with it, so that the mean logit stays as sure as it was."""
    last = len(blend) - 1
    constant = blend[last]
    for k in range(last):
        own = blend[at(k)]
        if own.covariance[k] < own.prior:
            shift = own.mean_logit if constant.prior else 0.0
            own.covariance[k] += amount
            own.covariance[last] -= amount * shift
            constant.covariance[k] -= amount * shift
            constant.covariance[last] += amount * shift * shift
    if constant.covariance[last] < constant.prior:
        constant.covariance[last] += amount
