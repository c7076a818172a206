"""Synthetic streams, and `check` run on them in this process."""

import contextlib
import io
import json
import shlex
from random import Random

from logitd.cli import _parser
from logitd.commands import check
from logitd.settings.model import Settings, load


def clicks(count=2000, **extras):
    """A sound stream. Each extra field is a function of the label, the row's number and a random source."""
    random, rows = Random(0), []
    for number in range(count):
        age, country = random.randrange(18, 80), random.choice(["de", "fr", "us"])
        label = int(random.random() < age / 300 + 0.2 * (country == "de"))
        row = {"label": label, "age": age, "country": country, "cents": random.randrange(10**7)}
        rows.append(row | {name: make(label, number, random) for name, make in extras.items()})
    return rows


def saved(folder, rows, name="rows.jsonl"):
    path = folder / name
    path.write_text("".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows))
    return path


def settings_of(flags):
    chosen = vars(_parser("check").parse_args(["check", *shlex.split(flags)]))
    return load({name: value for name, value in chosen.items() if name in Settings.model_fields})


def printed(files, flags="", as_json=False):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert check.main(settings_of(flags), list(map(str, files)), as_json) == 0
    return output.getvalue()


def report(*files, flags=""):
    return json.loads(printed(files, flags, as_json=True))


def findings(found):
    return {finding["kind"]: finding["fields"] for finding in found["findings"]}
