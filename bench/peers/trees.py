"""Trains tree models on generated data, and writes each as NAME.onnx with test rows in NAME.npy.

    python trees.py FOLDER

A "bare" model is one ensemble. A "whole" one fills missing values, scales, and
averages its ensembles with a linear layer and a small MLP, as Holdfast's exports do.
"""
import sys
import warnings

import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
from onnx import helper, numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import ExtraTreesRegressor

warnings.simplefilter("ignore")
random = np.random.default_rng(1)
TRAINING, TEST = 4000, 4096


def table(features, outputs):
    x = random.normal(size=(TRAINING + TEST, features)).astype(np.float32)
    hidden = np.tanh(x @ (random.normal(size=(features, 12)) / np.sqrt(1 + np.arange(features))[:, None]))
    y = (hidden[:, :6] * hidden[:, 6:] + hidden[:, :6]) @ random.normal(size=(6, outputs)) + 0.3 * random.normal(size=(len(x), outputs))
    x[random.random(x.shape) < 0.02] = np.nan
    return x[:TRAINING], y[:TRAINING], x[TRAINING:]


def boosted(x, y, trees, leaves):
    """One ensemble with trees for each column of y."""
    lists = {}
    for target, column in enumerate(y.T):
        model = lightgbm.LGBMRegressor(n_estimators=trees // y.shape[1], num_leaves=leaves, max_bin=63, learning_rate=0.05, n_jobs=1, verbose=-1)
        exported = onnxmltools.convert_lightgbm(model.fit(x, column), initial_types=[("x", FloatTensorType([None, x.shape[1]]))])
        for a in exported.graph.node[0].attribute:
            if a.name.startswith(("nodes_", "target_")) and a.name != "nodes_hitrates":
                shift = target * trees if a.name.endswith("treeids") else target if a.name == "target_ids" else 0
                lists.setdefault(a.name, []).extend(v + shift if shift else v for v in helper.get_attribute_value(a))
    return dict(lists, n_targets=y.shape[1])


def forest(x, y, trees, leaves):
    """One ensemble whose leaves are vectors."""
    x = np.nan_to_num(x)
    model = ExtraTreesRegressor(trees, max_leaf_nodes=leaves, max_features=0.3, random_state=0).fit(x, y)
    return {a.name: helper.get_attribute_value(a) for a in skl2onnx.to_onnx(model, x[:1]).graph.node[0].attribute}


class Graph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, op, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value, np.float32), f"constant{len(self.constants)}"))
                value = self.constants[-1].name
            names.append(value)
        self.nodes.append(helper.make_node(op, names, [f"{op}{len(self.nodes)}"], domain="ai.onnx.ml" if op.startswith("Tree") else "", **attributes))
        return self.nodes[-1].output[0]

    def save(self, path, features, outputs):
        value = lambda name, size: helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", size])
        graph = helper.make_graph(self.nodes, "trees", [value("x", features)], [value(*output) for output in outputs], self.constants)
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]), path)


def whole(g, ensembles, features, outputs):
    weights = lambda rows, columns: random.normal(size=(rows, columns)) / np.sqrt(rows)
    missing = g("IsNaN", "x")
    guess = g("MatMul", g("MatMul", g("Where", missing, 0, "x"), weights(features, 8)), weights(8, features))
    scaled = g("Mul", g("Sub", g("Where", missing, guess, "x"), weights(1, features)), 1 + np.abs(weights(1, features)))
    hidden = g("Relu", g("Add", g("MatMul", scaled, weights(features, 32)), weights(1, 32)))
    members = [g("MatMul", scaled, weights(features, outputs)), g("MatMul", hidden, weights(32, outputs))]
    members += [g("TreeEnsembleRegressor", "x", **ensemble) for ensemble in ensembles]
    members = [g("Softmax", m) if outputs > 1 else m for m in members]
    mean = g("Sum", *(g("Mul", m, 1 / len(members)) for m in members))
    return [(mean, outputs), (g("Log", g("Max", g("Abs", g("Sub", members[-1], mean)), 1e-3)), outputs)]


for features, outputs, parts in [
    (10, 1, [(boosted, 10, 8)]),
    (300, 1, [(boosted, 10, 31)]),
    (30, 1, [(boosted, 100, 31)]),
    (100, 3, [(boosted, 300, 15)]),
    (30, 1, [(boosted, 1000, 8)]),
    (100, 1, [(boosted, 1000, 63)]),
    (30, 1, [(forest, 100, 400)]),
    (300, 5, [(forest, 50, 300)]),
    (60, 1, [(boosted, 200, 31), (boosted, 200, 8), (forest, 60, 300)]),
]:
    x, y, rows = table(features, outputs)
    ensembles = [kind(x, y, trees, leaves) for kind, trees, leaves in parts]
    name = " + ".join(f"{kind.__name__} {trees}×{leaves}" for kind, trees, leaves in parts) + f", {features} to {outputs}"
    for form in ["whole", "bare"][: 1 + (len(parts) == 1)]:
        g, stem = Graph(), f"{sys.argv[1]}/{form} {name}"
        ends = whole(g, ensembles, features, outputs) if form == "whole" else [(g("TreeEnsembleRegressor", "x", **ensembles[0]), outputs)]
        g.save(stem + ".onnx", features, ends)
        np.save(stem + ".npy", rows)
