"""A model stands alone."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from logitd.checkpoint import compressed, format
from logitd.checkpoint.compressed import CompressedArray
from logitd.checkpoint.models import USAGE_ARRAYS, load_model, usage_of
from logitd.checkpoint.series import checkpoints_at
from logitd.model.export import as_json
from logitd.model.scorer import Scorer
from logitd.model.strongest import strongest_features
from tests.decode.reading import Reader
from tests.use.models import as_lines, explained


def model_in(state):
    return load_model(checkpoints_at(state), "latest").model


def decoded(queries):
    (batch,) = Reader(labelled=False).batches(as_lines(queries).encode().splitlines())
    return batch.examples


def test_threads_share_a_model_with_no_lock(state, queries, expected):
    model = model_in(state)

    def score(first):
        scorer, examples = Scorer(), decoded(queries[first:])
        return all(scorer.probabilities(model, examples).tolist() == expected[first:] for _ in range(200))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(score, range(4)))


def test_a_loaded_model_cannot_be_changed(state):
    model = model_in(state)
    for array in (model.weights, model.lookup.slots, model.lookup.numerics, model.lookup.scalings):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[1]


def test_exporting_loads_no_optimizer(state):
    export = f"export.main(Settings(state_dir={str(state)!r}, output='/dev/null'), [])"
    code = "import sys; from logitd.commands import export; from logitd.settings.model import Settings; "
    code += f"{export}; print([name for name in sys.modules if name.startswith('logitd.learn')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_large_model_whose_names_are_compressed_explains_and_exports_alike(state, queries, monkeypatch):
    plain = model_in(state)
    monkeypatch.setattr(format, "COMPRESSED_FROM", 1)
    for module in (format, compressed):
        monkeypatch.setattr(module, "BLOCK_BYTES", 64)
    large, examples = model_in(state), decoded([*queries, {"agee": 3, "country": "xx"}])
    assert isinstance(large.names.text, CompressedArray)
    assert explained(large, examples) == explained(plain, examples)
    assert list(as_json(large)) == list(as_json(plain))
    usage = usage_of(plain, load_model(checkpoints_at(state), "latest", USAGE_ARRAYS).others)
    assert strongest_features(large, usage, 20) == strongest_features(plain, usage, 20)
    assert np.array_equal(large.names.stops[:], plain.names.stops)
