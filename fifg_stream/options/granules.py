"""The options that say how baskets are cut into granules."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, TypedDict

from fifg_stream.errors import InputError
from fifg_stream.granulation.settings import DEFAULT_SIZE, MAX_SIZE, MIN_SIZE, ColRule, GranuleSettings
from fifg_stream.options.declaration import Option, parse_options

_granule = partial(Option, panel="Granules")


class ColOptions(TypedDict, total=False):
    """The options that set the Col rule, either by a size to aim for or by the paper's constants."""

    granule_size: Annotated[
        int | None, _granule(f"Baskets to aim for, {MIN_SIZE} to {MAX_SIZE:,}. Default: {DEFAULT_SIZE}", int)
    ]
    alpha: Annotated[float | None, _granule("The paper's coverage constant.", float)]
    beta: Annotated[float | None, _granule("The paper's specificity constant.", float)]
    lag: Annotated[int | None, _granule("The paper's q: baskets over which growth is measured.", int)]
    epsilon: Annotated[float | None, _granule("The growth rate that closes a granule. Default: 0", float)]


class GranuleOptions(ColOptions, total=False):
    """The options of a granulator."""

    fuzzy_only: Annotated[
        bool, _granule("Leave the baskets out, as in the paper. Rules out exact counts.", bool, False)
    ]


def granule_settings_of(given: Mapping[str, Any]) -> GranuleSettings:
    """Return the settings that some `GranuleOptions` come to. Raise `InputError` if they are bad."""
    values = parse_options(given, GranuleOptions)
    size, fuzzy_only = values.pop("granule_size"), values.pop("fuzzy_only")
    constants = {name: value for name, value in values.items() if value is not None}
    if not constants:
        return GranuleSettings(ColRule.for_size(DEFAULT_SIZE if size is None else size), fuzzy_only=fuzzy_only)
    if size is not None:
        raise InputError("give --granule-size or the paper's --alpha, --beta, --lag and --epsilon, not both")
    if not constants.keys() >= {"alpha", "beta", "lag"}:
        raise InputError("the paper's rule needs all of --alpha, --beta and --lag")
    return GranuleSettings(ColRule(**constants), fuzzy_only=fuzzy_only)
