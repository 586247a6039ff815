"""The named recipes, a family to a module."""

from bbtf.errors import InputError
from bbtf.recipe import Recipe
from bbtf.zoo import general, semi_supervised, single_layer, sparse_filtering
from bbtf.zoo.entry import Entry

__all__ = ["RECIPES", "Recipe", "lookup"]

RECIPES: dict[str, Entry] = general.RECIPES | sparse_filtering.RECIPES | semi_supervised.RECIPES | single_layer.RECIPES


def lookup(name: str) -> Entry:
    if name not in RECIPES:
        raise InputError(f"unknown model {name!r}; choose from {', '.join(RECIPES)}")
    return RECIPES[name]
