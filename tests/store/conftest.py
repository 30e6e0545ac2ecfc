import pytest

from fifg_stream.store.sqlite import reader


@pytest.fixture
def read(monkeypatch):
    """The collections that are read from any store."""
    found, plain = [], reader.read_granules
    monkeypatch.setattr(reader, "read_granules", lambda *call, **more: found.append(plain(*call, **more)) or found[-1])
    return found
