"""The shape of the source."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "service" / "logitd"
STAGES = [
    "tables",
    "decode",
    "features",
    "model",
    "learn",
    "checkpoint",
    "http",
    "sources",
    "run",
    "commands",
]


def test_imports_run_one_way():
    imports = defaultdict(set)
    for path in SOURCE.rglob("*.py"):
        part = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        imports[part] |= set(re.findall(r"from logitd(?:\.| import )(\w+)", path.read_text("utf-8"))) - {part}
    assert not (imports["score"] | imports["shards"]) & {"score", "shards", "commands"}
    assert [part for part in TopologicalSorter(imports).static_order() if part in STAGES] == STAGES
