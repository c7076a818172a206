"""The result of `evaluate`, laid out for a terminal."""

from typing import Any

from rich.console import Console
from rich.table import Column, Table

from logitd.commands.display import plain_table
from logitd.evaluate.quality import SIGNIFICANT_Z
from logitd.model.escaping import for_terminal

_TITLES = {
    "label_rate": "label rate",
    "log_loss": "log loss",
    "normalised_entropy": "normalised entropy",
    "roc_auc": "ROC AUC",
    "pr_auc": "PR AUC",
    "calibration_ratio": "calibration",
}
_OF_SEGMENTS = ("label_rate", "log_loss", "roc_auc", "calibration_ratio")


def show(result: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print("{examples:,} examples, {rejected:,} rejected, {skipped:,} skipped\n".format(**result))
    console.print(_figures(result))
    if "difference" in result:
        console.print(f"\n{_verdict(result['difference'], result['difference_interval'])}")
    if "segments" in result:
        console.print("", _segments(result["segments"]), sep="\n")


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:#.4g}"


def _figures(result: dict[str, Any]) -> Table:
    models = {"model": result} | ({"against": result["against"]} if "against" in result else {})
    table = plain_table(Column(), *(Column(title, justify="right") for title in models))
    table.add_row(
        "checkpoint", *("{checkpoint}, {which}".format(**each["model"]) for each in models.values())
    )
    for name, title in _TITLES.items():
        table.add_row(title, *(_number(each[name]) for each in models.values()))
    return table


def _verdict(difference: float, interval: tuple[float, float] | None) -> str:
    if interval is None:
        return f"The difference in log loss is {difference:+.4g}, on too few examples to judge."
    low, high = interval
    verdict = (
        "The model is better." if high < 0 else "The model is worse." if low > 0 else "That may be chance."
    )
    return f"The difference in log loss is {difference:+.4g} (95%: {low:+.4g} to {high:+.4g}).\n{verdict}"


def _segments(segments: list[dict[str, Any]]) -> Table:
    titles = ("examples", *(_TITLES[name] for name in _OF_SEGMENTS))
    table = plain_table(
        Column("segment", overflow="fold"), *(Column(title, justify="right") for title in titles), Column()
    )
    for each in segments:
        z_score = each["calibration_z_score"] or 0
        table.add_row(
            for_terminal(f"{each['field']}={each['value']}"),
            f"{each['examples']:,}",
            *(_number(each[name]) for name in _OF_SEGMENTS),
            "" if abs(z_score) <= SIGNIFICANT_Z else "too high" if z_score > 0 else "too low",
        )
    return table
