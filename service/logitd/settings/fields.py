"""Settings that say what a message's fields mean."""

from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from logitd.settings.group import Group, Names


def _check_conditions(conditions: tuple[str, ...]) -> tuple[str, ...]:
    if len(conditions) > 32 or not all("=" in condition[1:] for condition in conditions):
        raise ValueError("takes up to 32 conditions of the form FIELD=VALUE")
    return conditions


Conditions = Annotated[Names, AfterValidator(_check_conditions)]


class FieldSettings(Group):
    title = "Fields (dotted paths; * stands for any text)"

    label_field: str = Field("label", min_length=1, description="The field that holds the label.")
    fields: Names = Field((), description="Learn from these fields only.")
    ignore_fields: Names = Field((), description="Never learn from these fields.")
    text_fields: Names = Field((), description="Read these fields as words, however short.")
    categorical_fields: Names = Field((), description="Read these fields as categories, numbers too.")
    weight_field: str | None = Field(None, description="The field that holds the importance weight.")
    root_field: str | None = Field(None, description="The field of an envelope that holds the example.")
    positive_label: Names = Field((), description="Words that mean a positive label, such as yes.")
    negative_label: Names = Field((), description="Words that mean a negative label, such as no.")
    where: Conditions = Field((), description="Learn only from messages with FIELD=VALUE; skip the others.")
    skip_unlabelled: bool = Field(False, description="Skip messages with no label, rather than reject them.")
    cross: Names = Field((), description="Also learn each pair of features of the fields A:B.")

    @property
    def root(self) -> str:
        """The path of --root-field, or nothing."""
        return (self.root_field or "").removeprefix("$.")

    @property
    def has_features_key(self) -> bool:
        """Whether a field named `features` holds all the features of its message."""
        return "features" not in self.ignore_fields

    def path_of(self, field: str) -> str:
        """A field's whole path. It lies inside --root-field, unless it starts with `$.`."""
        return (
            f"{self.root}.{field}" if self.root and not field.startswith("$.") else field.removeprefix("$.")
        )

    @field_validator("cross")
    @classmethod
    def _check_pairs(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        if len(pairs) > 32 or not all(pair.count(":") == 1 and all(pair.split(":")) for pair in pairs):
            raise ValueError("takes up to 32 pairs of the form A:B")
        return pairs
