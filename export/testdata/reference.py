"""Checks ONNX files, and saves ONNX Runtime's answers beside each.

    reference.py X.npy MODEL.onnx [X.npy MODEL.onnx]...
"""
import sys

import numpy as np
import onnx
import onnxruntime

for rows, path in zip(sys.argv[1::2], sys.argv[2::2]):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    declared = session.get_inputs()[0]
    x = np.load(rows).reshape(-1, *declared.shape[1:])
    np.save(path + ".npy", session.run(None, {declared.name: x})[0].reshape(len(x), -1))
