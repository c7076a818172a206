"""Watching for settings that name a field which neither the messages nor the model have ever had."""

import logging
from collections.abc import Callable
from functools import cache

from logitd.checkpoint.contents import Header
from logitd.decode.decoder import Decoder
from logitd.decode.names import is_mistake, matched_by, unmatched_text
from logitd.decode.patterns import Name, names_in
from logitd.settings.model import ModelSettings, checked

log = logging.getLogger(__name__)


class NameWatch:
    def __init__(
        self,
        settings: ModelSettings,
        decoder: Decoder,
        header: Header | None,
        model_fields: Callable[[], list[str]],
    ) -> None:
        self._decoder = decoder
        self._model_fields = cache(model_fields)
        self._warned: set[Name] = set()
        self._seen: set[Name] = set()
        if header and header.summary["examples"]:
            former = set(names_in(checked(ModelSettings, header.settings)))
            self._seen = former - {Name(*pair) for pair in header.ledger.unmatched_names}
            if not self._seen.issuperset(names_in(settings)):
                self._seen |= matched_by(self._model_fields(), settings)

    def unmatched(self) -> list[Name]:
        return [name for name in self._decoder.unmatched_names() if name not in self._seen]

    def mistakes(self) -> list[Name]:
        """Those of them that cannot be meant."""
        return list(filter(is_mistake, self.unmatched()))

    def describe(self, name: Name) -> str:
        return unmatched_text(name, [*self._decoder.field_paths(), *self._model_fields()])

    def warn(self) -> None:
        """Once for each name that is unmatched."""
        for name in self.unmatched():
            if name not in self._warned:
                self._warned.add(name)
                log.warning("%s", self.describe(name), extra={"finding": "unmatched_name"})
