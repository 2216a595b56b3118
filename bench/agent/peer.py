"""A hand-made service for comparison: JSON Lines through ONNX Runtime, in batches.

peer.py MODEL             rows and predictions only
peer.py MODEL TRAINING    the agent's fields, from a plain monitor fitted to that CSV file
"""
import datetime
import json
import operator
import sys

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
names = [feature["name"] for feature in json.loads(session.get_modelmeta().custom_metadata_map["holdfast"])["features"]]


def bare(row, batch, predictions):
    return [f'{{"row":{row + i},"prediction":{p:.7g}}}\n' for i, p in enumerate(predictions.tolist())]


class Monitored:
    """Mahalanobis p-values, a CUSUM alarm and a fixed interval."""

    def __init__(self, path):
        table = np.genfromtxt(path, delimiter=",", names=True)
        training = np.stack([table[name] for name in names], axis=1)
        self.mean, self.whiten = training.mean(0), np.linalg.cholesky(np.linalg.inv(np.cov(training.T)))
        self.usual, self.evidence = np.sort(self.distance(training)), 0.0

    def distance(self, batch):
        return np.square((batch - self.mean) @ self.whiten).sum(1)

    def __call__(self, row, batch, predictions):
        p_values = 1 - np.searchsorted(self.usual, self.distance(batch)) / (len(self.usual) + 1)
        ending = f'"time":"{datetime.datetime.now(datetime.UTC).isoformat()}","device":"pi","model":"model","version":1}}\n'
        lines, evidence = [], self.evidence
        for i, (y, p, step) in enumerate(zip(predictions.tolist(), p_values.tolist(), (-np.log(p_values) - 2).tolist()), row):
            evidence = evidence + step if evidence > -step else 0.0
            status = "shift" if evidence > 50 else "novel" if p < 0.01 else "ok"
            lines.append(f'{{"row":{i},"prediction":{y:.7g},"lower":{y - 6:.7g},"upper":{y + 6:.7g},"p_value":{p:.7g},"status":"{status}",{ending}')
        self.evidence = evidence
        return lines


records = Monitored(sys.argv[2]) if sys.argv[2:] else bare
values, row = operator.itemgetter(*names), 0
while lines := sys.stdin.readlines(1 << 16):
    batch = np.array([values(reading) for reading in json.loads("[" + ",".join(lines) + "]")], np.float32)
    predictions = session.run(None, {session.get_inputs()[0].name: batch})[0].ravel()
    sys.stdout.write("".join(records(row, batch, predictions)))
    row += len(lines)
