"""Decides whether the work of an earlier command is this command's too."""

import json
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bbtf.errors import InputError

logger = logging.getLogger(__name__)


def require_same(earlier: dict[str, Any], now: dict[str, Any], where: Path) -> None:
    if now.get("counts") is None:  # a finished run has gained its counts
        earlier = earlier | {"counts": None}
    if found := list(_differences(earlier, json.loads(json.dumps(now)), "")):
        more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
        raise InputError(f"can't resume {where}: {'; '.join(found[:3])}{more}")


def open_checkpoints(folder: Path, config: dict[str, Any], resume: bool) -> None:
    """Leaves `folder` with the checkpoints of this very job, or with none."""
    stored = folder / "config.json"
    if resume and stored.exists():
        require_same(json.loads(stored.read_bytes()), config, folder.parent)
        logger.info("Resuming from %s.", folder.parent)
        return
    if stored.exists():
        logger.info("Starting afresh: --resume would have gone on from %s.", folder.parent)
        stored.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    draft = folder / "config.draft"
    draft.write_text(json.dumps(config))
    draft.replace(stored)


def _differences(earlier: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(earlier, dict) and isinstance(now, dict) and earlier.get("kind") == now.get("kind"):
        for key in now:
            yield from _differences(earlier.get(key), now[key], f"{now.get('kind', path)}.{key}".lstrip("."))
    elif isinstance(earlier, list) and isinstance(now, list) and len(earlier) == len(now) and path.endswith("features"):
        for old, new in zip(earlier, now, strict=True):
            yield from _differences(old, new, path)
    elif earlier != now:
        was, asked = (json.dumps(value)[:60] for value in (earlier, now))
        yield "the data has changed" if path == "data_digest" else f"{path} was {was}, and is now {asked}"
