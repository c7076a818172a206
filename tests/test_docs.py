"""The docs are run, not trusted."""

import re
import runpy

from logitd.settings.model import Settings, flag
from tests.support.docs import DOCS, assert_prints_what_it_shows
from tests.support.programs import free_port, require


def test_the_walkthrough_prints_what_it_shows(tmp_path):
    require("curl")
    assert_prints_what_it_shows(
        (DOCS / "walkthrough.md").read_text().replace("9465", str(free_port())), tmp_path
    )
    assert '"country=de","category"' in (tmp_path / "weights.csv").read_text()


def test_the_settings_reference_is_whole_and_up_to_date():
    page = runpy.run_path(str(DOCS / "generate_settings.py"))["page"]()
    assert (DOCS / "settings.md").read_text() == page, "run `python docs/generate_settings.py`"
    assert sorted(re.findall(r"(?m)^\| `(--[\w-]+)` \|", page)) == sorted(map(flag, Settings.model_fields))
