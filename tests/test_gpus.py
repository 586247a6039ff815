"""The settings for GPUs. A mock stands for the device, so these don't show that a GPU obeys them."""

import os
from unittest.mock import Mock

import pytest
import tensorflow as tf

from bbtf.gpus import configure_gpus


@pytest.mark.parametrize(("gpus", "deterministic"), [([], True), (["GPU"], False), (["GPU"], True)])
def test_settings_change_only_where_there_is_a_gpu(monkeypatch, gpus, deterministic):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: gpus)
    monkeypatch.setattr(tf.config.experimental, "enable_tensor_float_32_execution", tf32 := Mock())
    monkeypatch.setattr(tf.config.experimental, "enable_op_determinism", determinism := Mock())
    monkeypatch.setattr(tf.random, "set_seed", Mock())
    configure_gpus(deterministic=deterministic)
    assert os.environ == ({"TF_FORCE_GPU_ALLOW_GROWTH": "true"} if gpus else {})
    assert [call.args for call in tf32.call_args_list] == [(False,)] * len(gpus)
    assert determinism.called == bool(gpus and deterministic)
