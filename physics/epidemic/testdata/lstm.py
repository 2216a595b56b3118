"""Runs the rate model's weights in torch.nn.LSTM. Reads and writes JSON."""
import base64
import itertools
import json
import sys

import onnx
import torch
from onnx.numpy_helper import to_array
from onnx.reference import ReferenceEvaluator

request = json.load(sys.stdin)
model = onnx.load_from_string(base64.b64decode(request["Model"]))
stored = {t.name: torch.tensor(to_array(t)) for t in model.graph.initializer}
node = next(n for n in model.graph.node if n.op_type == "LSTM")
after = itertools.dropwhile(lambda n: n.op_type != "LSTM", model.graph.node)
scaling, shifting = itertools.islice(itertools.dropwhile(lambda n: n.op_type != "Mul", after), 2)
scale, shift = stored[scaling.input[1]], stored[shifting.input[1]]

# ONNX's own evaluator computes the scaled features that enter the LSTM.
states = torch.tensor(request["States"], dtype=torch.float32).view(-1, 7, 3)
steps = torch.tensor(ReferenceEvaluator(model).run([node.input[0]], {"input": states.numpy()})[0])


def reordered(gates):
    """ONNX stacks the gates as input, output, forget, cell."""
    i, o, f, c = gates.chunk(4)
    return torch.cat([i, f, c, o])


weight, recurrence, biases = (stored[name][0] for name in node.input[1:4])
lstm = torch.nn.LSTM(weight.shape[1], recurrence.shape[1])
names = "weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"
lstm.load_state_dict(dict(zip(names, map(reordered, (weight, recurrence, *biases.chunk(2))))))
rates = (lstm(steps)[0][-1] @ stored["output.weight"] + stored["output.bias"]) * scale + shift
# Rates come close to zero, so the model holds them there.
json.dump(rates.relu().flatten().tolist(), sys.stdout)
