import tomllib
from pathlib import Path

import pytest
from tiny_encoders import write_vit


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """By recipe, the settings that keep it quick, from the TOML files beside this one."""
    tables = (tomllib.loads(path.read_text()) for path in Path(__file__).parent.glob("*.toml"))
    found = {name: settings for table in tables for name, settings in table.items()}
    found["pretrained-logistic"]["models"] = str(write_vit(tmp_path_factory.mktemp("vit")))
    return found
