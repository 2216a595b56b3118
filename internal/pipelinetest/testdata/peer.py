"""Runs a model in ONNX Runtime, with the manual's recipe for history. Usage: peer.py MANUAL MODEL ROWS"""
import json
import re
import sys
from pathlib import Path

import numpy as np
import onnxruntime

manual, model, rows = sys.argv[1:]
recipe = {}
exec(re.search(r"```python\n(.*?)```", Path(manual).read_text(), re.S)[1], recipe)
session = onnxruntime.InferenceSession(model)
half_lives = json.loads(session.get_modelmeta().custom_metadata_map["holdfast"])["history"]
readings = np.genfromtxt(rows, np.float32, delimiter=",", skip_header=1)[:, :-1]
gappy = np.where(np.arange(readings.size).reshape(readings.shape) % 5 == 0, np.float32("nan"), readings)
inputs = {"input": readings, "history": recipe["history"](readings, half_lives)}, {"input": gappy}
json.dump([session.run(None, given)[0].ravel().tolist() for given in inputs], sys.stdout)
