"""Finds a model's files: in a folder, in the local cache, or at huggingface.co."""

import hashlib
import logging
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bbtf.errors import InputError

logger = logging.getLogger(__name__)

WEIGHTS = "model.safetensors"
FILES = [
    WEIGHTS,
    "config.json",
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
]
"""Nothing else is downloaded or read, so neither a pickle nor a model's own code can run."""
ANSWER_SECONDS = 5


class Unavailable(InputError):
    """The model is not in the cache, and the hub can't be reached or won't give it."""


@dataclass(frozen=True)
class Snapshot:
    """One revision of a model, on disk.

    Args:
        name: Its name on the hub, or the folder that the user gave.
        revision: The commit on the hub. For a folder, a digest of its files.
        folder: Where the files are.
    """

    name: str
    revision: str
    folder: Path

    @property
    def pinned(self) -> str:
        """What `fetch` takes to give these very files."""
        return f"{self.name}@{self.revision}"


def fetch(model: str) -> Snapshot:
    """`model` is a folder or a name on the hub, and may end in @REVISION."""
    name, revision = model.rsplit("@", 1) if "@" in model and not Path(model).is_dir() else (model, None)
    if not Path(name).is_dir():
        return _from_hub(name, revision)
    snapshot = Snapshot(name, _digest(Path(name)), Path(name))
    if revision not in (None, snapshot.revision):
        raise InputError(f"The model in {name} is no longer revision {revision}. Leave out @{revision} to use it.")
    return snapshot


def _digest(folder: Path) -> str:
    state = hashlib.sha256()
    for path in filter(Path.is_file, (folder / name for name in FILES)):
        with path.open("rb") as file:
            state.update(hashlib.file_digest(file, "sha256").digest())
    return state.hexdigest()[:40]


@cache
def _from_hub(name: str, revision: str | None) -> Snapshot:
    import httpx2
    import huggingface_hub as hub
    from huggingface_hub import errors

    try:
        try:
            with nullcontext() if _announce(name, revision) else hub.utils.disable_progress_bars():
                folder = hub.snapshot_download(name, revision=revision, allow_patterns=FILES)
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError) as error:
            wanted = name if revision is None else f"{name}@{revision}"
            raise InputError(f"{wanted} is neither a folder nor a model that huggingface.co lets you read.") from error
        except (httpx2.HTTPError, errors.OfflineModeIsEnabled):
            folder = hub.snapshot_download(name, revision=revision, allow_patterns=FILES, local_files_only=True)
    except errors.LocalEntryNotFoundError as error:
        raise Unavailable(
            f"{name} is not in the cache, and can't be downloaded from huggingface.co. "
            "Connect to the network once, or give a folder that holds the model."
        ) from error
    return Snapshot(name, Path(folder).name, Path(folder))


def _announce(name: str, revision: str | None) -> bool:
    """Says what is about to be downloaded, and returns whether there is anything."""
    import huggingface_hub as hub

    info = hub.model_info(name, revision=revision, files_metadata=True, timeout=ANSWER_SECONDS)
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or () if file.rfilename in FILES}
    if WEIGHTS not in sizes:
        raise InputError(f"{name} has no {WEIGHTS}. Weights in other formats are never read.")
    missing = [size for file, size in sizes.items() if not hub.try_to_load_from_cache(name, file, revision=info.sha)]
    if missing:
        # Python shows a warning even where nobody has set up logging.
        place = hub.constants.HF_HUB_CACHE
        logger.warning("Downloading %s (%.0f MB) from huggingface.co to %s.", name, sum(missing) / 1e6, place)
    return bool(missing)
