import tomllib
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def quick():
    """By recipe, the settings that keep it quick, from the TOML files beside this one."""
    tables = (tomllib.loads(path.read_text()) for path in Path(__file__).parent.glob("*.toml"))
    return {name: settings for table in tables for name, settings in table.items()}
