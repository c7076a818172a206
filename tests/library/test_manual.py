import re
from pathlib import Path

from logitd import Learner

MANUAL = Path(__file__).parents[2] / "docs" / "library.md"


def test_the_manuals_examples_run_and_print_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    learning, minimizing = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    exec(learning, {})
    assert Learner.load("state").summary()["examples"] == 3
    exec(minimizing, {})
    assert capsys.readouterr().out.endswith(minimizing.rpartition("# ")[2])
