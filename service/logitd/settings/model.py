"""The one settings model, and how flags, variables and a file fill it."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from logitd.faults import Refusal
from logitd.settings.fields import FieldSettings
from logitd.settings.http import HttpSettings
from logitd.settings.input import DemoSettings, InputSettings
from logitd.settings.join import JoinSettings
from logitd.settings.kafka import KafkaSettings, SecuritySettings
from logitd.settings.learning import LearningSettings, PassSettings, SamplingSettings
from logitd.settings.quality import EvaluationSettings, HoldSettings, SegmentSettings
from logitd.settings.score import ScoreSettings
from logitd.settings.shards import ShardSettings
from logitd.settings.state import RecoverySettings, StateSettings
from logitd.settings.use import ModelUseSettings, TagSettings

AnySettings = TypeVar("AnySettings", bound=BaseModel)


class ModelSettings(FieldSettings, LearningSettings, SamplingSettings):
    """The settings that shape a model, and that its checkpoints keep."""

    def for_checkpoint(self) -> dict[str, Any]:
        """Only these settings, as JSON holds them. None of them is a secret."""
        return self.model_dump(mode="json", include=set(ModelSettings.model_fields))


REMEMBERED = (*ModelSettings.model_fields, *JoinSettings.model_fields)


class Settings(
    StateSettings,
    KafkaSettings,
    JoinSettings,
    ScoreSettings,
    InputSettings,
    ModelSettings,
    PassSettings,
    ShardSettings,
    HttpSettings,
    RecoverySettings,
    SecuritySettings,
    ModelUseSettings,
    HoldSettings,
    SegmentSettings,
    EvaluationSettings,
    TagSettings,
    DemoSettings,
    BaseSettings,
):
    """Every setting of every command."""

    model_config = SettingsConfigDict(env_prefix="LOGITD_", env_ignore_empty=True)

    def given(self, name: str) -> Any:
        """A setting's value, or None if the user left it out."""
        return getattr(self, name) if name in self.model_fields_set or name in self.reset else None

    @field_validator("reset")
    @classmethod
    def _name_remembered_settings(cls, written: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(name.lstrip("-").lower().replace("-", "_") for name in written)
        for name in set(names) - set(REMEMBERED):
            near = difflib.get_close_matches(name, REMEMBERED, n=1)
            raise ValueError(
                "takes settings that a model remembers" + (f", such as {flag(near[0])[2:]}" if near else "")
            )
        return names

    @model_validator(mode="after")
    def _check_reset(self) -> Self:
        if both := self.model_fields_set & set(self.reset):
            raise ValueError(f"{flag(min(both))} is both given and named in --reset")
        return self

    @model_validator(mode="after")
    def _check_descriptor_set(self) -> Self:
        if self.descriptor_set and self.format != "protobuf":
            raise ValueError("--descriptor-set needs --format protobuf")
        for name in ("message_type", "label_message_type"):
            if getattr(self, name) and not self.descriptor_set:
                raise ValueError(
                    f"{flag(name)} needs --descriptor-set; a Schema Registry frame names its own type"
                )
        return self

    @model_validator(mode="after")
    def _check_output_topic(self) -> Self:
        for name in ("topic", "label_topic", "dead_letter_topic"):
            if self.output_topic and self.output_topic == getattr(self, name):
                raise ValueError(f"--output-topic must differ from {flag(name)}")
        return self

    @model_validator(mode="after")
    def _check_label_topic(self) -> Self:
        if not self.label_topic:
            return self
        if self.label_topic == self.dead_letter_topic:
            raise ValueError(
                "--dead-letter-topic must differ from --label-topic, or rejections would be labels"
            )
        if self.label_topic == self.topic and not (self.where and self.label_where):
            raise ValueError(
                "one topic of both examples and labels needs --where and --label-where to part them"
            )
        if self.format in ("vw", "libsvm"):
            raise ValueError(
                f"--format {self.format} has no field to join on; --label-topic needs JSON, Avro or Protobuf"
            )
        return self


def flag(name: str) -> str:
    """A setting's name on the command line."""
    return "--" + name.replace("_", "-")


def load(flags: Mapping[str, Any], config: Path | None = None) -> Settings:
    """Gather the settings. A flag wins over a variable, and a variable over the file."""
    return checked(Settings, {**(_read(config) if config else {}), **EnvSettingsSource(Settings)(), **flags})


def checked(model: type[AnySettings], values: Mapping[str, Any]) -> AnySettings:
    """Validate settings, or refuse with one line on the first error. It shows no value, which may be secret."""
    try:
        return model(**values)
    except ValidationError as failure:
        error = failure.errors()[0]
    name = str(error["loc"][0]) if error["loc"] else ""
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(name, list(model.model_fields), n=1)
        raise Refusal(f"{name} is not a setting" + (f"; did you mean {near[0]}?" if near else ""))
    problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    raise Refusal(f"{flag(name)} {problem}" if name else problem)


def _read(config: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(config.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise Refusal(f"--config {config} cannot be read: {error}") from None
    return {key.lower().replace("-", "_"): value for key, value in table.items()}
