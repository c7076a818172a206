"""From messages to probabilities, by way of the decoder and the features that learning uses."""

import math
import threading
from typing import Any, NamedTuple, Protocol

from logitd.compiled.jit import Array
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.learn.lock import FairLock
from logitd.learn.logistic import to_probabilities
from logitd.learn.model import Model
from logitd.learn.trainer import Trainer
from logitd.settings.model import ModelSettings
from logitd.use.explain import Evidence, KnownFields, explanations


class Holder(Protocol):
    """Where a model lives. Only `settings` may be used without the lock."""

    @property
    def settings(self) -> ModelSettings: ...
    @property
    def lock(self) -> FairLock: ...
    @property
    def trainer(self) -> Trainer: ...
    @property
    def model(self) -> Model | None:
        """None stands for the trainer's latest."""

    def identity(self) -> dict[str, Any]: ...


class Scored(NamedTuple):
    probabilities: Array
    identity: dict[str, Any]
    explanations: list[dict[str, Any]] | None


class _Desk(threading.local):
    def __init__(self, settings: ModelSettings) -> None:
        self.decoder, self.examples = Decoder(settings, settings.textbook, labelled=False), Examples()


class Predictor:
    """Any thread may score; one at a time may explain."""

    def __init__(self, holder: Holder, negative_rate: float) -> None:
        self.holder = holder
        self._correction = correction(negative_rate)
        self._known_fields = KnownFields()
        self._own = _Desk(holder.settings)

    @property
    def decoder(self) -> Decoder:
        """This and the next are the calling thread's own."""
        return self._own.decoder

    def buffer(self) -> Examples:
        return self._own.examples

    def score(self, examples: Examples, explain: bool = False) -> Scored:
        holder = self.holder
        with holder.lock:
            logits, identity = holder.trainer.score(examples, holder.model), holder.identity()
            evidence = Evidence.gather(holder.trainer, holder.model, examples) if explain else None
        to_probabilities(logits, self._correction)
        explained = evidence and explanations(evidence, examples, self._known_fields, self._correction)
        return Scored(logits, identity, explained)


def correction(negative_rate: float) -> float:
    """Keeping one negative in n multiplies the odds by n. Adding this to a logit undoes that."""
    return math.log(negative_rate)
