"""A hand-made service for comparison: JSON Lines through ONNX Runtime, in batches. peer.py MODEL"""
import json
import operator
import sys

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
features = json.loads(session.get_modelmeta().custom_metadata_map["holdfast"])["features"]
values = operator.itemgetter(*(feature["name"] for feature in features))
row = 0
while lines := sys.stdin.readlines(1 << 16):
    batch = np.array([values(reading) for reading in json.loads("[" + ",".join(lines) + "]")], np.float32)
    predictions = session.run(None, {session.get_inputs()[0].name: batch})[0].ravel().tolist()
    sys.stdout.write("".join(f'{{"row":{row + i},"prediction":{p:.7g}}}\n' for i, p in enumerate(predictions)))
    row += len(lines)
