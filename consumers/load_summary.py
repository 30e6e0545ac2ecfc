"""What the user is told about the receipts of a file, a pipe or Python's data, once they are stored."""

import logging
import operator
from collections.abc import Set

from fifg_stream.consumers.admission import Admission
from fifg_stream.model.source import FILE_ID, Source
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.files import baskets_in_period, source_names, stored_files
from fifg_stream.store.sqlite.summary import count_baskets
from fifg_stream.store.sqlite.tallies import Tallied, total_tallies
from fifg_stream.text import counted, first_few, more_or_fewer

log = logging.getLogger(__name__)


class LoadSummary:
    """The change that one input makes to a store. Make it before the input is loaded."""

    def __init__(self, db: Database, *, is_fuzzy_only: bool) -> None:
        self._db = db
        self._is_fuzzy_only = is_fuzzy_only
        self._tallied_before, self._baskets_before = total_tallies(db), count_baskets(db)

    def log(self, source: Source, admission: Admission) -> None:
        """Say what became of the input's receipts, and warn if some may be stored already and could not be matched."""
        if not admission.has_ids:
            return
        tallied = Tallied(*map(operator.sub, total_tallies(self._db), self._tallied_before, strict=True))
        outcomes = [
            (count, noun, sentence)
            for count, noun, sentence in (
                (tallied.duplicates, "receipt", "Skipped %s (counted already)."),
                (admission.n_skipped, "receipt", "Skipped %s (stored with other content)."),
                (tallied.replaced, "receipt", "Replaced %s."),
                (tallied.merged, "further part", "Merged %s into receipts that had begun earlier."),
                (tallied.voided, "record", "Applied voids, which with what they took out come to %s."),
            )
            if count > 0
        ]
        for count, noun, sentence in outcomes:
            log.info(sentence, counted(count, noun))
        if outcomes:
            change = more_or_fewer(count_baskets(self._db) - self._baskets_before, "basket")
            returns = (
                " Receipts that sold nothing are matched too, but are not baskets." if admission.has_unsold else ""
            )
            log.info("With %s, the store has %s.%s", admission.name, change, returns)

        if self._is_fuzzy_only:
            self._warn(source, admission, "Under --fuzzy-only no receipt ids are kept", has_ids=None)
            return
        self._warn(source, admission, "Those were stored with no receipt ids", has_ids=False)
        if not outcomes and source.id.startswith(FILE_ID):
            alike = {file.source.id for file in stored_files(self._db) if file.options == admission.reading.meaning}
            cause = "No receipt matched, and those were read in another way, which may give a receipt another id"
            self._warn(source, admission, cause, has_ids=True, except_from=alike)

    def _warn(
        self,
        source: Source,
        admission: Admission,
        cause: str,
        *,
        has_ids: bool | None,
        except_from: Set[str] = frozenset(),
    ) -> None:
        """Warn of any stored baskets from the input's period: those with ids, those without, or under None all."""
        overlapping = baskets_in_period(self._db, admission.span_ms, has_ids)
        others = [other for other in +overlapping if other != source.id and other not in except_from]
        if others:
            names = source_names(self._db)
            log.warning(
                "%s %s %s from %s. %s, so any receipt that is in both now counts twice.",
                admission.name,
                "overlaps in time with up to" if admission.span_ms else "may overlap with",
                counted(sum(overlapping[other] for other in others), "stored basket"),
                first_few(names[other] for other in others),
                cause,
            )
