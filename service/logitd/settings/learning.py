"""Settings of the learning itself."""

from typing import Literal

from pydantic import Field

from logitd.settings.group import Group

Rule = Literal["sgd", "momentum", "adagrad", "adam"]
FixedSchedule = Literal["constant", "inverse", "inverse-sqrt"]


class LearningSettings(Group):
    title = "Learning"

    optimizer: Literal[Rule, "auto"] = Field(
        "adagrad", description="The update rule. sgd is the stochastic subgradient method; auto blends four."
    )
    learning_rate: float | None = Field(
        None, gt=0, description="The c of the schedule. Unset: 0.7 for adagrad, 0.05 for adam, else 0.5."
    )
    schedule: Literal[FixedSchedule, "adaptive"] | None = Field(
        None,
        description="The step size: c, c/k, c/sqrt(k), or a c that each field learns. "
        "Unset: adaptive with no learning rate, else constant.",
    )
    l1: float = Field(0.0, ge=0, le=1e6, description="The penalty on the sum of the weights' sizes.")
    l2: float = Field(0.0, ge=0, le=1e6, description="The penalty on the sum of the weights' squares.")
    epsilon: float | None = Field(
        None, ge=1e-100, description="The guard in the divisor. Unset: 0.25 for adagrad, 0.01 for adam."
    )
    beta1: float = Field(0.9, ge=0, lt=1, description="The memory of momentum, and of adam's mean.")
    beta2: float = Field(0.999, ge=0, lt=1, description="The memory of adam's mean square.")
    textbook: bool = Field(
        False, description="Use the bare formulas: no scaling, derived features or averaging."
    )
    max_crosses: int = Field(
        16, ge=0, le=64, description="The most crosses that it finds by itself. 0 turns the search off."
    )
    max_features: int = Field(
        2**22, ge=16, le=2**26, description="The most features to hold; past it, the least used are dropped."
    )


class SamplingSettings(Group):
    title = "Downsampled negatives"

    negative_rate: float = Field(
        1.0,
        gt=0,
        le=1,
        description="The share of negatives that was kept; probabilities are corrected for it.",
    )


class PassSettings(Group):
    title = "Order and passes"

    order: Literal["auto", "given", "shuffled"] = Field(
        "auto", description="The order of learning. auto shuffles files that are sorted, unless by time."
    )
    passes: int = Field(1, ge=1, description="Go over the files this often, shuffled by --seed.")
    tolerance: float = Field(
        1e-6, ge=0, description="Stop once a pass's step norm or gradient norm is no more than this."
    )
