import random

import numpy as np
import pytest

from fifg_stream.model.arrays import offsets_of
from fifg_stream.parsing.tokens import Interner, Tokens, as_buffer


@pytest.mark.parametrize("separator", [b"", b"\n"])
@pytest.mark.parametrize("longest", [3, 300])
def test_tokens_keep_their_ids_as_the_table_grows(separator, longest):
    rng, interner, known = random.Random(1), Interner(*separator), {}
    pool = [rng.randbytes(rng.randint(0, longest)) for _ in range(9000)] + [bytes(100_000)]
    for batch in (pool[-1:], rng.choices(pool, k=500), rng.choices(pool, k=20_000), pool):
        new = [token for token in dict.fromkeys(batch) if token not in known]
        expected = [known.setdefault(token, len(known)) for token in batch]
        bounds = offsets_of(list(map(len, batch))).astype(np.int32)
        ids, n_new, text = interner.add(as_buffer(*batch), Tokens(bounds[:-1], bounds[1:]))
        assert (ids.tolist(), n_new, text) == (expected, len(new), b"".join(token + separator for token in new))
