import pytest


@pytest.fixture
def no_export(monkeypatch):
    """Leave out the ONNX copy that follows a run: it takes longer than a tiny training."""
    monkeypatch.setattr("rstyolo.commands.train.cached_onnx", lambda path: None)
