"""The options and groups of options that several commands take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fifg_stream.cli.groups import Declared, OptionGroup, option
from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import DEFAULT_MAX_AGE_S, GranuleSettings
from fifg_stream.mining.query import Measure
from fifg_stream.model.columns import SEGMENT
from fifg_stream.options.declaration import parse_duration_s
from fifg_stream.options.loading import AddOptions, GranuleOptions, ReadOptions, granule_settings_of, read_settings_of
from fifg_stream.options.mining import ItemsetOptions, RuleFilterOptions, query_of, rule_query_of
from fifg_stream.options.selection import SelectionOptions, SelectionRequest, selection_request_of
from fifg_stream.readers.settings import ReadSettings

DEFAULT_STORE = Path("fifg.db")
Given = Mapping[str, Any]  # the values of some declared options, as a question takes them


@dataclass(frozen=True)
class Selecting:
    """Which baskets a command is about, and the basket column whose groups each get an answer, if any."""

    request: SelectionRequest
    by: str | None


def checked(declaration: type, check: Callable[[Given], object]) -> Declared:
    """Return a group whose values are passed on as given. They are checked first, before any slow work starts."""

    def build(given: Given) -> Given:
        check(given)
        return given

    return Declared(declaration, build)


def catalogue_names(path: Path | None, reading: ReadSettings | None = None) -> dict[str, str]:
    """Return the product names in the file that `--catalogue` gives, by label."""
    if path is None:
        return {}
    from fifg_stream.readers.catalogue import read_catalogue

    return read_catalogue(path, reading or ReadSettings())


def _selecting(
    request: Annotated[SelectionRequest, Declared(SelectionOptions, selection_request_of)],
    by_segment: Annotated[bool, option("--by-segment", "An answer for each segment.", "Selection")] = False,
) -> Selecting:
    return Selecting(request, SEGMENT if by_segment else None)


def _granule_settings(
    settings: Annotated[GranuleSettings, Declared(GranuleOptions, granule_settings_of)],
    max_age: Annotated[
        str, option("--max-age", "Close a live feed's granule after this long.", "Granules", metavar="TIME")
    ] = f"{DEFAULT_MAX_AGE_S:g}s",
) -> GranuleSettings:
    return replace(settings, max_age_s=parse_duration_s(max_age, "--max-age"))


def _only_exact(measure: Annotated[Measure, option("--measure", "", hidden=True)] = Measure.EXACT) -> None:
    """Refuse a fuzzy measure, which FIFG_MEASURE could otherwise set with no effect and no word."""
    if measure is not Measure.EXACT:
        raise InputError(f"this command needs the exact measure, not --measure {measure}")


ItemsetGroup = Annotated[Given, checked(ItemsetOptions, query_of)]
RuleFilterGroup = Annotated[Given, checked(RuleFilterOptions, rule_query_of)]
OnlyExactGroup = Annotated[None, OptionGroup(_only_exact)]
SelectionGroup = Annotated[Selecting, OptionGroup(_selecting)]
GranuleGroup = Annotated[GranuleSettings, OptionGroup(_granule_settings)]
ReadGroup = Annotated[ReadSettings, Declared(ReadOptions, read_settings_of)]
AddGroup = Annotated[ReadSettings, Declared(AddOptions, read_settings_of)]

FILES = typer.Argument(
    help="FIMI, JSON Lines, CSV, TSV, a workbook, Parquet or a folder of Parquet; - is standard input.", metavar="FILE"
)
CatalogueOption = Annotated[
    Path | None, option("--catalogue", "A table of product ids and names, to show beside the ids.", metavar="FILE")
]
StoreOption = Annotated[Path, option("--store", "The granule store.")]
KeepOption = Annotated[Path | None, option("--store", "Keep the granules in this store, and mine all that it holds.")]
PrintFormatOption = Annotated[
    Literal["table", "json", "csv", "fimi"],
    option("--format", "A table shows the first rows; the others list them all."),
]
ListFormatOption = Annotated[
    Literal["table", "json", "csv"], option("--format", "A table shows some rows; the others list them all.")
]
SummaryFormatOption = Annotated[Literal["table", "json"], option("--format", "How to print it.")]
SeedOption = Annotated[int, option("--seed", "The seed of the synthetic feed.", min=0)]
