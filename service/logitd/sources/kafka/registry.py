"""Schemas from a Confluent Schema Registry."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote
from uuid import UUID

from logitd.faults import Refusal, denied
from logitd.http.client import ask
from logitd.settings.model import Settings

_NOT_FOUND = (40401, 40402, 40403)  # a subject, a version, a schema


def schema_id(frame: bytes) -> str:
    return str(UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame[1:]))


class SchemaRegistry:
    def __init__(self, settings: Settings) -> None:
        if not settings.schema_registry_url:
            raise Refusal("--format avro needs --schema-registry-url")
        settings.secret("schema_registry_auth")
        self._settings = settings
        self._url = settings.schema_registry_url

    def avro_schemas(self, frame: bytes) -> list[Any]:
        """The schema that a frame names, after those it refers to. A LookupError if it is unknown, or not Avro."""
        path = f"schemas/{'guids' if frame[0] else 'ids'}/{schema_id(frame)}"
        # A subject leads the registry to the context that the id belongs to. Not every schema has that subject.
        topics = filter(None, (self._settings.topic, self._settings.label_topic))
        entries = map(self._get, [*(f"{path}?subject={topic}-value" for topic in topics), path])
        entry = next((entry for entry in entries if "schema" in entry), None)
        if entry is None:
            raise LookupError("the registry does not know it")
        if (kind := entry.get("schemaType", "AVRO")) != "AVRO":
            raise LookupError(f"it is {kind}, not Avro")
        return list(self._with_references(entry, set()))

    def _with_references(self, entry: dict[str, Any], seen: set[str]) -> Iterator[Any]:
        for reference in entry.get("references") or ():
            path = f"subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if path not in seen:
                seen.add(path)
                yield from self._with_references(self._get(path + "?deleted=true"), seen)
        yield json.loads(entry["schema"])

    def _get(self, path: str) -> dict[str, Any]:
        service = f"the Schema Registry at {self._url}"
        status, answer = ask(service, f"{self._url}/{path}", self._settings.secret("schema_registry_auth"))
        if "schema" not in answer and answer.get("error_code") not in _NOT_FOUND:
            setting = "auth" if status in (401, 403) else "url"
            raise denied(f"{service} gave no schema (status {status}); check --schema-registry-{setting}")
        return answer
