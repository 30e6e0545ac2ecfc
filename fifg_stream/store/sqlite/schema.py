"""A store's tables. Each format only adds to the one before it."""

_FORMAT_1 = """
CREATE TABLE items (id INTEGER PRIMARY KEY, label TEXT NOT NULL UNIQUE);
CREATE TABLE sources (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    mark INTEGER NOT NULL,  -- every position before this one has been counted, or lies in a gap
    file_bytes INTEGER
);
CREATE TABLE granules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL REFERENCES sources,
    start_position INTEGER NOT NULL,
    end_position INTEGER NOT NULL,
    closed_by TEXT NOT NULL,
    n INTEGER NOT NULL,
    distinct_items INTEGER NOT NULL,
    rejects INTEGER NOT NULL,
    oldest_ms INTEGER,
    newest_ms INTEGER
);
CREATE TABLE fuzzy_sets (
    granule INTEGER PRIMARY KEY REFERENCES granules,
    items BLOB NOT NULL,
    counts BLOB NOT NULL,
    crc32 INTEGER NOT NULL  -- of items, then counts
);
CREATE TABLE baskets (granule INTEGER PRIMARY KEY REFERENCES granules, items BLOB NOT NULL, context BLOB NOT NULL);
CREATE TABLE cursors (topic_id TEXT PRIMARY KEY, topic TEXT NOT NULL, next_offset INTEGER NOT NULL);
CREATE TABLE result (id INTEGER PRIMARY KEY CHECK (id = 1), mined_ms INTEGER NOT NULL, record TEXT NOT NULL)
"""

BEFORE_FIRST_GRANULE = "the store begins after them"

_FORMAT_2 = f"""
CREATE TABLE gaps (
    source TEXT NOT NULL,  -- the id of a source, or of a granule topic
    name TEXT NOT NULL,
    start_position INTEGER NOT NULL,
    end_position INTEGER,  -- null where nobody can know
    cause TEXT NOT NULL,
    accepted_ms INTEGER  -- null for what was gone before the store began
);
INSERT INTO gaps
    SELECT source, name, 0, min(start_position), '{BEFORE_FIRST_GRANULE}', NULL
    FROM granules JOIN sources ON sources.id = source GROUP BY source HAVING min(start_position);
CREATE TABLE pruned (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    before_ms INTEGER NOT NULL,
    granules INTEGER NOT NULL,
    baskets INTEGER NOT NULL,
    rejects INTEGER NOT NULL
);
CREATE TABLE failed_round (id INTEGER PRIMARY KEY CHECK (id = 1), failed_ms INTEGER NOT NULL, cause TEXT NOT NULL);
CREATE TABLE stop (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    stopped_ms INTEGER NOT NULL,
    topic TEXT NOT NULL,
    cause TEXT NOT NULL
)
"""

_FORMAT_3 = """
CREATE TABLE names (label TEXT NOT NULL UNIQUE, name TEXT NOT NULL);
CREATE TABLE readings (source TEXT PRIMARY KEY, options TEXT NOT NULL)  -- those that a file was read with
"""

# checksums.py fills these two tables, and adds the triggers that keep the first up to date.
_FORMAT_4 = """
CREATE TABLE checksums (name TEXT NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE granule_checksums (
    granule INTEGER PRIMARY KEY REFERENCES granules,
    fuzzy_set INTEGER NOT NULL,  -- a copy of fuzzy_sets.crc32
    items BLOB,  -- the last four bytes of baskets.items, or null if the granule is fuzzy-only
    context BLOB  -- the same for baskets.context
)
"""

FIRST_FORMAT_WITH_CHECKSUMS = 4
_ADDITIONS = (_FORMAT_1, _FORMAT_2, _FORMAT_3, _FORMAT_4)
FORMAT = len(_ADDITIONS)


def statements_after(version: int) -> list[str]:
    """Return the statements that take a store from a given format to the present one. A blank file has format 0."""
    return [statement for script in _ADDITIONS[version:] for statement in script.split(";")]
