import tempfile
import zlib

import numpy as np
import pytest

pytest.register_assert_rewrite("support")

import support  # noqa: E402


@pytest.fixture(autouse=True)
def isolate(request, tmp_path, monkeypatch):
    """Gives each test random numbers and a scratch folder of its own."""
    seed = zlib.crc32(request.node.name.encode())
    support.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
