"""`--optimizer auto`: one linear model, w = Σ aₖwₖ, whose coefficients follow an online Newton step.

With s the members' logits:  q = σ(a·s);  u = S·s;  k = 1 / (1 + q(1−q)·s·u);  a −= k(q−y)u;  S −= k·q(1−q)·uuᵀ.
"""

import numpy as np

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array, at, kernel
from logitd.model.logistic import loss, probability

SIZE = 4
CLIP = 12.0
PRIOR_VARIANCE = 0.1  # S starts at this times the identity ...
FORGETTING = 1e-7  # ... and its diagonal creeps back there, so that the blend can follow a change
LOSS_MEMORY = 10_000

BLEND = np.dtype(
    [
        ("coefficient", "f8"),
        ("covariance", "f8", (SIZE,)),  # this member's row of S
        ("loss", "f8"),  # this and the next two are fading sums
        ("importance", "f8"),
        ("examples", "f8"),
        ("logit", "f8"),
        ("direction", "f8"),  # u
    ]
)


def new_blend(members: int) -> Array:
    """A record for each member. They start with equal coefficients."""
    blend = np.zeros(members, BLEND)
    blend["coefficient"] = 1 / members
    blend["covariance"] = PRIOR_VARIANCE * np.eye(members, SIZE)
    return blend


@kernel
def combine(blend: Array, member_logits: Array, rows: Boxed, logits: Array) -> None:
    """Fill `logits` from the members', learning the coefficients row by row."""
    for row in range(len(logits)):
        head = rows[0].heads[at(row + 1)]
        logit = 0.0
        clipped = 0.0
        for k in range(SIZE):
            member = blend[k]
            own = member_logits[k, at(row)]
            member.logit = max(-CLIP, min(own, CLIP))
            member.loss += head.weight * loss(own, head.label) - member.loss / LOSS_MEMORY
            member.importance += head.weight - member.importance / LOSS_MEMORY
            member.examples += 1 - member.examples / LOSS_MEMORY
            logit += member.coefficient * own
            clipped += member.coefficient * member.logit
        logits[at(row)] = logit

        spread = 0.0
        for k in range(SIZE):
            blend[k].direction = 0.0
            for j in range(SIZE):
                blend[k].direction += blend[k].covariance[j] * blend[j].logit
            spread += blend[k].logit * blend[k].direction
        importance = head.weight / blend[0].importance * blend[0].examples
        predicted = probability(clipped)
        curvature = importance * predicted * (1 - predicted)
        damping = 1 / (1 + curvature * spread)
        for k in range(SIZE):
            member = blend[k]
            member.coefficient -= damping * importance * (predicted - head.label) * member.direction
            for j in range(SIZE):
                member.covariance[j] -= damping * curvature * (member.direction * blend[j].direction)
            if member.covariance[k] < PRIOR_VARIANCE:
                member.covariance[k] += FORGETTING
