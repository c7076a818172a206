"""The two ways in which logitd says no. Each is one line for a person, shown with no traceback."""


class Refusal(Exception):
    """The command cannot start or go on as given: a wrong setting, file or state folder."""


class Halt(Exception):
    """Learning must stop until a person acts. `reason` is a metric label, so it comes from a fixed few."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(advice)
        self.reason = reason
