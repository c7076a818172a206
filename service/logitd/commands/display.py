"""A state folder's description, laid out for a terminal."""

from collections.abc import Iterable
from typing import Any

from rich import box, filesize
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from logitd.commands.figures import format_value
from logitd.model.escaping import for_terminal
from logitd.settings.model import ModelSettings, flag

BAR_CELLS = 8
NAME_CELLS = 200
LISTED_OFFSETS = 12
_LEVELS = "▁▂▃▄▅▆▇█"


def show(described: dict[str, Any], summary: dict[str, Any], notice: str | None) -> None:
    """Print what `inspect --json` would, as tables."""
    console = Console(markup=False, highlight=False, emoji=False)
    model = described["model"]
    largest = max((one["effect"] or 0 for one in described["fields"] + described["crosses"]), default=0)
    sections = {
        "How far each field moves the log odds (standard deviation)": _terms(
            "field", described["fields"], largest
        ),
        "Crosses that it found": _terms("cross", described["crosses"], largest),
        f"Strongest features (intercept {described['intercept']:+.3f})": _effects(described["strongest"]),
        f"The {model['which']} model of checkpoint {model['checkpoint']}": _pairs(
            (name.replace("_", " "), value) for name, value in summary.items() if value not in (None, {})
        ),
        "Settings": _pairs(_settings(described["settings"])),
        "Place in the stream": _pairs(_positions(described["position"])),
        "Checkpoints": _checkpoints(described["checkpoints"], model["checkpoint"]),
    }
    for title, table in sections.items():
        if table.row_count:
            console.print(Text(title, "bold cyan"), table, "", sep="\n")
    if notice:
        console.print(Text(f"{notice.capitalize()}.", "yellow"))


def _pairs(pairs: Iterable[tuple[str, Any]]) -> Table:
    table = Table(Column(style="dim", min_width=18), Column(overflow="fold"), box=None, show_header=False)
    for name, value in pairs:
        table.add_row(for_terminal(name), for_terminal(format_value(value)))
    return table


def _settings(settings: dict[str, Any]) -> Iterable[tuple[str, Any]]:
    defaults = ModelSettings.model_construct().model_dump(mode="json")
    for name, value in settings.items():
        if value != defaults[name] or name in ("optimizer", "label_field"):
            yield flag(name), value
    yield "all others", "at their defaults"


def _positions(positions: dict[str, Any]) -> Iterable[tuple[str, Any]]:
    for kind, position in positions.items():
        yield from (
            (f"{kind} {name.replace('_', ' ')}", value) for name, value in position["identity"].items()
        )
        offsets = list(position["next_offsets"].items())
        place = "line" if kind == "files" else "offset"
        for partition, offset in offsets[:LISTED_OFFSETS]:
            yield f"{kind} {partition[:12]}", f"next {place} {offset:,}"
        if len(offsets) > LISTED_OFFSETS:
            yield kind, f"and {len(offsets) - LISTED_OFFSETS:,} more, which --json lists"
        yield from ((f"{kind} lost", loss) for loss in position["losses"])


def plain_table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", collapse_padding=True)


def _checkpoints(checkpoints: list[dict[str, Any]], chosen: int) -> Table:
    titles = ("number", "written (UTC)", "examples", "log loss", "objective", "size")
    table = plain_table(*(Column(title, justify="right", no_wrap=True) for title in titles))
    notes = [", ".join([*one["tags"], *(f"({doubt})" for doubt in one["doubts"])]) for one in checkpoints]
    if any(notes):
        table.add_column("notes", overflow="fold")
    for one, note in zip(checkpoints, notes, strict=True):
        table.add_row(
            str(one["number"]),
            one["time"].replace("T", " ").removesuffix("Z"),
            "damaged" if one["examples"] is None else format_value(one["examples"]),
            format_value(one["log_loss"]),
            format_value(one["objective"]),
            filesize.decimal(one["bytes"]),
            *([for_terminal(note)] if note else []),
            style="bold" if one["number"] == chosen else None,
        )
    return table


def _terms(kind: str, terms: list[dict[str, Any]], largest: float) -> Table:
    table = plain_table(
        Column(kind, overflow="fold"), Column("effect", justify="right", no_wrap=True), Column(no_wrap=True)
    )
    for one in terms:
        effect = one["effect"]
        table.add_row(
            _name(one[kind]), "new" if effect is None else f"{effect:.3f}", _bar(effect, largest, "cyan")
        )
    return table


def _effects(effects: list[dict[str, Any]]) -> Table:
    table = plain_table(
        Column("feature", overflow="fold"),
        Column("seen", justify="right", no_wrap=True),
        Column("effect", justify="right", no_wrap=True),
        Column(no_wrap=True),
        Column("over its usual values" if any(one["kind"] == "number" for one in effects) else ""),
    )
    largest = max((abs(one["effect"]) for one in effects), default=0)
    for one in effects:
        colour = "green" if one["effect"] > 0 else "red"
        table.add_row(
            _name(one["feature"]),
            format_value(one["seen"]) if one["seen"] else "",
            Text(f"{one['effect']:+.3f}", colour),
            _bar(one["effect"], largest, colour),
            _shape(one),
        )
    return table


def _name(name: str) -> str:
    name = for_terminal(name)
    return name if len(name) <= NAME_CELLS else f"{name[:NAME_CELLS]}…"


def _bar(effect: float | None, largest: float, colour: str) -> Text:
    return Text("■" * max(1, round(BAR_CELLS * abs(effect) / largest)) if effect else "", colour)


def _shape(effect: dict[str, Any]) -> str:
    if "per" in effect:
        return f"for each {effect['per']:.3g}" if effect["per"] > 1e-300 else "if above zero"
    if "curve" not in effect:
        return ""
    values, heights = zip(*effect["curve"], strict=True)
    low = min(heights)
    rise = max(heights) - low
    line = "".join(_LEVELS[round((height - low) / rise * (len(_LEVELS) - 1))] for height in heights)
    return f"{line} {values[0]:.4g} to {values[-1]:.4g}"
