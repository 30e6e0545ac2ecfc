from tests.support.reading import read  # noqa: F401
from tests.support.suggested import follow  # noqa: F401
