"""Writes Fourier transforms as NAME.onnx, with test rows in NAME.npy.

    python spectra.py FOLDER
"""
import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper

random = np.random.default_rng(1)


def save(name, node, shape, answer, **constants):
    value = lambda name, shape: [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", *shape])]
    graph = helper.make_graph([node], "spectrum", value("x", shape), value("y", answer), [numpy_helper.from_array(v, k) for k, v in constants.items()])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), f"{sys.argv[1]}/{name}.onnx")
    np.save(f"{sys.argv[1]}/{name}.npy", random.normal(size=[128, *shape]).astype(np.float32))


for channels, samples in [(1, 64), (6, 128), (3, 256), (3, 1000), (1, 1009), (3, 1024), (8, 2048), (1, 4096), (3, 8192)]:
    node = helper.make_node("DFT", ["x"], ["y"], axis=2, onesided=1)
    save(f"DFT {channels}×{samples}", node, [channels, samples, 1], [channels, samples // 2 + 1, 2])
for samples, frame, hop in [(1024, 64, 32), (8192, 512, 256), (16000, 400, 160)]:
    node = helper.make_node("STFT", ["x", "hop", "window"], ["y"])
    save(f"STFT {samples} by {frame} every {hop}", node, [samples, 1], [1 + (samples - frame) // hop, frame // 2 + 1, 2], hop=np.array(hop), window=np.hanning(frame).astype(np.float32))
