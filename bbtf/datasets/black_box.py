"""The TFDS builder for the challenge's files, and for rebuilds in their form."""

import dataclasses
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from bbtf.datasets import beam, challenge
from bbtf.datasets.builds import file_digest, staleness, truncation
from bbtf.datasets.rebuild import REBUILDS, Rebuild
from bbtf.errors import InputError
from bbtf.scratch import scratch_folder

DESCRIPTION = """\
Few labeled rows and many unlabeled ones, of 1,875 features that nobody can interpret. The config icml2013 is the
ICML 2013 Black Box Learning challenge (Goodfellow et al. 2013). The other configs are rebuilds from public images:
a score on one of them is not a score on the challenge. `id` is a row's position in its split, and the label -1 is none.
"""
CITATION = """\
@misc{goodfellow2013challenges,
  title = {Challenges in Representation Learning: A report on three machine learning contests},
  author = {Goodfellow, Ian J. and others},
  year = {2013}
}
"""


class BlackBox(tfds.core.GeneratorBasedBuilder):
    """The splits train, unlabeled and test, in their source's order. It takes the arguments of any TFDS builder."""

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = challenge.INSTRUCTIONS
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name="icml2013", description="The challenge's own files, from Kaggle."),
        *REBUILDS,
    ]
    _beam_folder: Path | None = None

    def _info(self) -> tfds.core.DatasetInfo:
        config = self.builder_config
        row = tfds.features.Tensor(shape=(challenge.WIDTH,), dtype=np.float32, encoding=tfds.features.Encoding.BYTES)
        label = tfds.features.ClassLabel(names=config.kept if isinstance(config, Rebuild) else challenge.CLASSES)
        return tfds.core.DatasetInfo(
            builder=self,
            description=DESCRIPTION,
            citation=CITATION,
            features=tfds.features.FeaturesDict({"id": np.int64, "features": row, "label": label}),
            supervised_keys=("features", "label"),
            disable_shuffling=True,
            metadata=tfds.core.MetadataDict(),
        )

    def download_and_prepare(self, *, download_config: tfds.download.DownloadConfig | None = None, **rest: Any) -> None:
        """Replaces a build that is truncated, or whose files differ from those given. TFDS would keep it."""
        config = download_config or tfds.download.DownloadConfig()
        if self.is_prepared() and not config.download_mode.overwrite_dataset:
            files = challenge.find_files(Path(config.manual_dir or self.data_dir_root / "downloads" / "manual"))
            can_build = isinstance(self.builder_config, Rebuild) or files.keys() == challenge.STEMS.keys()
            if can_build and (truncation(self.info) or staleness(self.info, files)):
                config = dataclasses.replace(config, download_mode=tfds.GenerateMode.REUSE_CACHE_IF_EXISTS)
        with ExitStack() as stack:
            if config.beam_options or config.beam_runner:
                self._beam_folder = stack.enter_context(scratch_folder(Path(self.data_dir_root), ".beam-"))
                stack.callback(setattr, self, "_beam_folder", None)
            super().download_and_prepare(download_config=config, **rest)

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Iterator]:
        self.info.metadata.update(rows={}, sources={})
        if isinstance(self.builder_config, Rebuild):
            splits = self.builder_config.splits(Path(self.data_dir_root))
        else:
            splits = self._challenge_splits(dl_manager)
        generators = {split: self._generate_examples(split, blocks) for split, blocks in splits.items()}
        if self._beam_folder:
            generators["unlabeled"], count = beam.as_transform(splits["unlabeled"], self._beam_folder)
            self.info.metadata["rows"]["unlabeled"] = count
        return generators

    def _challenge_splits(self, dl_manager: tfds.download.DownloadManager) -> dict[str, challenge.Blocks]:
        try:
            folder = Path(dl_manager.manual_dir)
        except AssertionError:  # how TFDS says that the folder is missing or empty
            raise InputError(challenge.INSTRUCTIONS) from None
        files = challenge.find_files(folder)
        if missing := [stem for split, stem in challenge.STEMS.items() if split not in files]:
            raise InputError(f"{folder} has no {missing[0]}.csv. {challenge.INSTRUCTIONS}")
        for split, path in files.items():
            self.info.metadata["sources"][split] = {"path": str(path), "sha256": file_digest(path)}
        return {
            split: challenge.labeled_blocks(path) if split == "train" else challenge.unlabeled_blocks(path)
            for split, path in files.items()
        }

    def _generate_examples(self, split: str, blocks: challenge.Blocks) -> Iterator[beam.Example]:
        count = 0
        for rows, labels in blocks:
            yield from beam.examples(rows, labels, count)
            count += len(rows)
        self.info.metadata["rows"][split] = count  # A build with --max_examples_per_split never gets here.
