import pytest
import torch
from hypothesis import settings

import wmloco
from helpers import TINY

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A run of two iterations. Tests must not change it."""
    return wmloco.train(config=TINY, steps=160, out=tmp_path_factory.mktemp("runs") / "tiny", quiet=True)


@pytest.fixture(scope="session")
def tiny_onnx(tiny_run):
    return wmloco.export(tiny_run, out=tiny_run.parent / "tiny.onnx")
