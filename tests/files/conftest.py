import gzip

import pytest


@pytest.fixture
def write(tmp_path):
    def write(content, name="examples.jsonl"):
        content = content.encode() if isinstance(content, str) else content
        path = tmp_path / name
        path.write_bytes(gzip.compress(content, 1) if name.lower().endswith(".gz") else content)
        return path

    return write
