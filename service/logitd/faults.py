"""The ways in which work fails. Each is one line for a person, shown with no traceback."""


class Refusal(Exception):
    """The command cannot start or go on as given: a wrong setting, file or state folder."""


class Halt(Exception):
    """Learning must stop until a person acts. `reason` is a metric label, so it comes from a fixed few."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(advice)
        self.reason = reason

    def __reduce__(self) -> tuple[type["Halt"], tuple[str, str]]:
        """So that a shard can send one to its driver."""
        return Halt, (self.reason, str(self))


class Unavailable(OSError):
    """Something cannot be reached or is not ready. Trying again may help."""


class Stopped(Exception):
    """A stop was asked for during a wait. It must not pass for the end of the input."""


class Busy(Exception):
    """The answer would take a wait, which this thread may not make."""


def denied(advice: str) -> Halt:
    """For a login, a certificate or a right that another service refuses."""
    return Halt("access_denied", advice)
