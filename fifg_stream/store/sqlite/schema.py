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

# Receipts. docs/formats.md says what each table is for.
_FORMAT_5 = """
CREATE TABLE receipts (  -- a row for each granule that has entries with ids
    granule INTEGER PRIMARY KEY REFERENCES granules,
    first_ms INTEGER NOT NULL,  -- the range of their times, and of the times at which they were sent
    last_ms INTEGER NOT NULL,
    histories BLOB,
    crc32 INTEGER NOT NULL  -- of the rest of the row
);
CREATE TABLE shares (  -- what a granule holds from sources other than its own
    granule INTEGER NOT NULL REFERENCES granules,
    source TEXT NOT NULL REFERENCES sources,
    baskets INTEGER NOT NULL,
    oldest_ms INTEGER,
    newest_ms INTEGER,
    PRIMARY KEY (granule, source)
);
CREATE TABLE index_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    size INTEGER NOT NULL,
    first_granule INTEGER NOT NULL,
    last_granule INTEGER NOT NULL,
    first_ms INTEGER NOT NULL,
    last_ms INTEGER NOT NULL
);
CREATE TABLE index_pages (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, entries BLOB NOT NULL);
CREATE TABLE segments (label TEXT PRIMARY KEY);  -- those of receipts with ids
CREATE TABLE tallies (
    source TEXT NOT NULL,
    status INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (source, status)
);
CREATE TABLE replacements (
    source TEXT NOT NULL,
    replaced_by TEXT NOT NULL,  -- blank once that file has been removed
    PRIMARY KEY (source, replaced_by)
);
CREATE TABLE conflict_rules (source TEXT PRIMARY KEY, on_conflict TEXT NOT NULL);  -- as a file was last loaded
CREATE TABLE revision (id INTEGER PRIMARY KEY CHECK (id = 1), count INTEGER NOT NULL);
CREATE TABLE old_granules (  -- the id is minus the revision that changed the granule
    id INTEGER PRIMARY KEY,
    granule INTEGER NOT NULL,
    n INTEGER NOT NULL,
    oldest_ms INTEGER,
    newest_ms INTEGER
)
"""

CONTENT_TABLES = ("baskets", "fuzzy_sets", "granule_checksums")  # which have a row for each granule, old ones too
PAGES_A_RUN = 1 << 16  # page p of run r has the id r * PAGES_A_RUN + p in `index_pages`
FIRST_FORMAT_WITH_CHECKSUMS = 4
_ADDITIONS = (_FORMAT_1, _FORMAT_2, _FORMAT_3, _FORMAT_4, _FORMAT_5)
FORMAT = len(_ADDITIONS)


def statements_after(version: int) -> list[str]:
    """Return the statements that take a store from a given format to the present one. A blank file has format 0."""
    return [statement for script in _ADDITIONS[version:] for statement in script.split(";")]
