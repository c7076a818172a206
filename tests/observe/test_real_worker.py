"""What a real worker shows of itself."""

import json
import os

from tests.support.cli import Service
from tests.support.programs import eventually


def page_data(service):
    return json.loads(service.get("/page/data.json")[1])


def test_a_restart_keeps_the_history_and_starts_the_counters_again(tmp_path):
    with Service("demo", "--state-dir", tmp_path, "--json") as first:
        first.wait_for_examples(5000)
        before = page_data(first)["points"]
        examples = first.stop()["examples"]
    with Service("demo", "--state-dir", tmp_path) as second:
        second.wait_for_examples(1)
        after = page_data(second)
    assert after["points"][: len(before)] == before != []
    assert after["model"]["examples"] - after["examples_this_run"] == examples


def test_no_value_and_no_rare_field_of_a_message_is_shown():
    examples = [
        {"label": i % 2, "features": {"field": f"private_{i % 7}", f"private_{i % 90}": 1}}
        for i in range(2000)
    ]
    lines = [*map(json.dumps, examples), '{"label": "private_label"}']
    reader, writer = os.pipe()
    with Service("train", "-", stdin=reader) as worker, open(writer, "w") as pipe:
        os.close(reader)
        print(*lines, sep="\n", file=pipe, flush=True)
        eventually(lambda: worker.metric("logitd_rejected_total"))
        assert worker.metric("logitd_features") >= 7
        assert "private" not in worker.get("/metrics")[1] + worker.get("/page/data.json")[1]
