"""Schemas from a Confluent Schema Registry."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode
from uuid import UUID

from logitd.faults import denied
from logitd.http.client import ask
from logitd.settings.model import Settings

_NOT_FOUND = (40401, 40402, 40403)  # a subject, a version, a schema


class SchemaRegistry:
    def __init__(self, settings: Settings) -> None:
        settings.secret("schema_registry_auth")
        self._settings = settings
        self._url = settings.schema_registry_url
        # A descriptor, in place of the text of a .proto file.
        self._query = {"format": "serialized"} if settings.format == "protobuf" else {}

    def schemas(self, schema_id: int | UUID) -> list[tuple[str, str]]:
        """The schemas that this one refers to, each after the name that it uses; then itself, with no name.

        A LookupError if it is unknown, or not of the topic's --format.
        """
        path = f"schemas/{'guids' if isinstance(schema_id, UUID) else 'ids'}/{schema_id}"
        # A subject leads the registry to the context that the id belongs to. Not every schema has that subject.
        topics = filter(None, (self._settings.topic, self._settings.label_topic))
        queries = [*({"subject": f"{topic}-value"} for topic in topics), {}]
        entries = (self._get(path, **query) for query in queries)
        entry = next((entry for entry in entries if "schema" in entry), None)
        if entry is None:
            raise LookupError("the registry does not know it")
        if (kind := str(entry.get("schemaType", "AVRO")).lower()) != self._settings.format:
            raise LookupError(f"it is not for {self._settings.format}; set --format {kind}")
        return list(self._with_references("", entry, set()))

    def _with_references(self, name: str, entry: dict[str, Any], seen: set[str]) -> Iterator[tuple[str, str]]:
        if "schema" not in entry:
            raise LookupError(f"it refers to {name}, which the registry does not know")
        for reference in entry.get("references") or ():
            path = f"subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if path not in seen:
                seen.add(path)
                yield from self._with_references(reference["name"], self._get(path, deleted="true"), seen)
        yield name, entry["schema"]

    def _get(self, path: str, **query: str) -> dict[str, Any]:
        service = f"the Schema Registry at {self._url}"
        url = f"{self._url}/{path}?{urlencode(self._query | query)}".removesuffix("?")
        status, answer = ask(service, url, self._settings.secret("schema_registry_auth"))
        if "schema" not in answer and answer.get("error_code") not in _NOT_FOUND:
            setting = "auth" if status in (401, 403) else "url"
            raise denied(f"{service} gave no schema (status {status}); check --schema-registry-{setting}")
        return answer
