"""Every gradient-based step trains alike on two devices, can be sent to other workers, and has GPU kernels."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

import bbtf
from bbtf.training import Schedule
from bbtf.training.descent import Engine
from bbtf.zoo import RECIPES

FIRST_RECIPE = {
    type(step): name
    for name, entry in reversed(RECIPES.items())
    for step in entry.recipe.steps
    if isinstance(step, Schedule) and entry.recipe.input == "vectors"
}


def runs_on_a_gpu(node):
    def fits(kernel):
        constraints = [c for c in kernel.constraint if node.attr[c.name].HasField("type")]
        return all(node.attr[c.name].type in c.allowed_values.list.type for c in constraints)

    return any(
        kernel.device_type in ("GPU", "DEFAULT") and fits(kernel)
        for kernel in get_registered_kernels_for_op(node.op).kernel
    )


def ops_without_a_gpu_kernel(function):
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]
    return {node.op for node in nodes if not runs_on_a_gpu(node)}


def test_an_op_without_a_gpu_kernel_is_noticed():
    spelled = tf.function(lambda x: tf.strings.as_string(2 * x)).get_concrete_function(tf.ones(3))
    assert "AsString" in ops_without_a_gpu_kernel(spelled) and "Mul" not in ops_without_a_gpu_kernel(spelled)


@pytest.mark.parametrize("name", sorted(set(FIRST_RECIPE.values())))
def test_gradient_recipe(name, quick, blobs, monkeypatch):
    recipe = RECIPES[name].recipe.with_settings(quick[name])
    short = {"steps": 6, "batch": 7, "pool_batch": 9, "optimizer": "sgd", "learning_rate": 0.001}
    parts = {part: step for part, step in recipe.parts().items() if isinstance(step, Schedule)}
    changes = {f"{part}.{key}": value for part in parts for key, value in short.items()}
    recipe = recipe.with_settings(changes | ({"solver": "minibatch"} if recipe.has("solver") else {}) | {"members": 1})
    trained, start = {1: [], 2: []}, Engine.__init__

    def inspect(engine, method, descent, strategy):
        start(engine, method, descent, strategy)
        trained[strategy.num_replicas_in_sync].append(engine)
        if strategy.num_replicas_in_sync == 1:
            sent = descent.built(
                tf_keras.saving.deserialize_keras_object(tf_keras.saving.serialize_keras_object(method))
            )
            assert [weight.shape for weight in sent.weights] == [weight.shape for weight in method.weights]

    monkeypatch.setattr(Engine, "__init__", inspect)
    (x, y), pool = blobs(30), blobs(50, seed=1)[0]
    for strategy in ("one", "mirrored"):
        bbtf.Classifier(recipe, strategy=strategy).fit(x, y, unlabeled=pool)
    assert trained[1]
    for one, two in zip(trained[1], trained[2], strict=True):
        for first, second in zip(one.method.get_weights(), two.method.get_weights(), strict=True):
            np.testing.assert_allclose(first, second, atol=1e-5, rtol=1e-3)
        for function in one._steps._list_all_concrete_functions():
            assert ops_without_a_gpu_kernel(function) == set()
