from tests.support.reading import read  # noqa: F401
