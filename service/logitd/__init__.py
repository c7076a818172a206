"""Online logistic regression from a Kafka topic."""

from importlib import import_module

TYPE_CHECKING = False  # type checkers take it as true; importing `typing` would slow every start
if TYPE_CHECKING:
    from logitd.faults import Halt, Refusal
    from logitd.library.learner import Learner
    from logitd.library.minimize import minimize

__all__ = ["Halt", "Learner", "Refusal", "minimize"]
_HOMES = {"Halt": "faults", "Learner": "library.learner", "Refusal": "faults", "minimize": "library.minimize"}


def __getattr__(name: str) -> object:
    """numpy and numba load only when one of these is first used."""
    if name not in _HOMES:
        raise AttributeError(f"module 'logitd' has no attribute {name!r}")
    return getattr(import_module(f"logitd.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
