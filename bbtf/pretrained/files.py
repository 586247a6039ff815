"""Reads a model's files, and refuses settings that the encoders can't follow."""

import json
from functools import cached_property
from typing import Any, NoReturn

import ml_dtypes  # noqa: F401  (It teaches NumPy the type bfloat16, in which some weights are stored.)
import numpy as np
from safetensors import SafetensorError, safe_open

from bbtf.errors import InputError
from bbtf.pretrained.hub import WEIGHTS, Snapshot


class ModelFiles:
    """A model as the library `transformers` stores it.

    Args:
        snapshot: Where the files are.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.name, self.folder = snapshot.name, snapshot.folder
        for file in ("config.json", WEIGHTS):
            if not (self.folder / file).is_file():
                self.refuse(f"it has no {file}")
        self.config = self.json("config.json")

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"The model {self.name} can't be used: {reason}.")

    def require(self, settings: dict[str, Any], key: str, *allowed: Any) -> None:
        """A setting that is left out has its usual value."""
        if settings.get(key, allowed[0]) not in allowed:
            self.refuse(f"its {key} is {settings[key]!r}, and bbtf runs only {' or '.join(map(repr, allowed))}")

    def json(self, file: str) -> Any:
        """Empty if the model has no such file."""
        try:
            return json.loads((self.folder / file).read_bytes()) if (self.folder / file).is_file() else {}
        except ValueError:
            self.refuse(f"its {file} is damaged")

    @cached_property
    def _tensors(self) -> dict[str, np.ndarray]:
        try:
            with safe_open(self.folder / WEIGHTS, "numpy") as file:
                return {self._plain(key): file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        except SafetensorError:
            self.refuse(f"its {WEIGHTS} is damaged")

    def _plain(self, key: str) -> str:
        """A model with a head has its body under its type's name, and the oldest ones have other names for norms."""
        key = key.removeprefix(f"{self.config['model_type']}.")
        return key.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")

    def tensor(self, key: str) -> np.ndarray:
        if key not in self._tensors:
            self.refuse(f"it lacks the weight {key}")
        if self._tensors[key].dtype.kind in "iu":
            self.refuse("its weights are quantized")
        return self._tensors[key].astype(np.float32, copy=False)
