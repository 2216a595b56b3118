"""Exports small PyTorch models, with ONNX Runtime's answers for five rows.

    pytorch.py DIR [all]

With "all" it covers every opset, and the torch.export exporter as well, which
needs onnxscript.
"""
import logging
import sys
import warnings

import numpy as np
import onnxruntime
import torch
from onnxruntime import quantization
from torch import nn
from torch.nn import functional as F

ROWS = 5


class Net(nn.Module):
    def __init__(self, step, *parts):
        super().__init__()
        self.step, self.parts = step, nn.ModuleList(parts)

    def forward(self, x):
        return self.step(x, *self.parts)


def inverted_residual(x, stem, block, squeeze, head):
    x = stem(x)
    x = x + block(x) * squeeze(x)
    return head(x.mean((2, 3)))


def causal(x, first, second, head):
    x = x.transpose(1, 2)
    y = F.relu(first(F.pad(x, (2, 0))))
    y = F.relu(y + second(y)[:, :, :-4])
    return head(y[:, :, -1])


def explicit_state(x, lstm, head):
    zeros = torch.zeros(2, x.size(0), 6)
    return head(lstm(x, (zeros, zeros))[1][0][-1])


def both_ends(x, gru, head):
    hidden = gru(x)[1]
    return head(torch.cat([hidden[-2], hidden[-1]], 1))


def attend(x, lstm, score, head):
    y = lstm(x)[0]
    return head((y * score(y).softmax(1)).sum(1))


def each_step(x, embed, gru):
    rows, steps, _ = x.shape
    return gru(embed(x.reshape(rows * steps, -1)).view(rows, steps, -1))[0].amax(1)


def gated(x, layer):
    a, b = layer(x).chunk(2, dim=1)
    return torch.where(a > 0, a * b.sigmoid(), F.normalize(b).clamp(-0.3, 0.3) ** 2)


def models():
    """Yields each model's name, the shape of a row, its least opset and itself."""
    seq, linear = nn.Sequential, nn.Linear

    def last(x, layer, head):
        return head(layer(x)[0][:, -1])

    yield "mlp", (7,), 11, seq(
        linear(7, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(), linear(16, 12), nn.LayerNorm(12), nn.GELU(),
        linear(12, 9, bias=False), nn.SiLU(), linear(9, 3), nn.Softmax(1))
    yield "activations", (6,), 11, Net(
        lambda x, *parts: torch.cat([part(3 * x) for part in parts], 1),
        nn.ELU(), nn.SELU(), nn.LeakyReLU(), nn.PReLU(), nn.ReLU6(), nn.Hardtanh(), nn.Hardsigmoid(), nn.Hardswish(),
        nn.Softplus(), nn.Softsign(), nn.Mish(), nn.GELU("tanh"), nn.LogSigmoid(), nn.LogSoftmax(1), nn.Tanh())
    yield "gated", (5,), 11, Net(gated, linear(5, 8))
    yield "scalar", (4,), 11, Net(lambda x, layer: layer(x).squeeze(-1), linear(4, 1))
    yield "cnn1d", (3, 33), 11, seq(
        nn.Conv1d(3, 8, 5, 2, 2), nn.ReLU(), nn.BatchNorm1d(8), nn.MaxPool1d(3, 2, 1), nn.Conv1d(8, 8, 4, padding="same"),
        nn.Conv1d(8, 8, 3, padding=1, groups=8, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.AvgPool1d(2),
        nn.AdaptiveAvgPool1d(1), nn.Flatten(), linear(8, 2))
    yield "tcn", (12, 3), 11, Net(causal, nn.Conv1d(3, 6, 3), nn.Conv1d(6, 6, 3, padding=4, dilation=2), linear(6, 1))
    yield "cnn2d", (2, 13, 11), 11, Net(
        lambda x, body, head: head(body(x).view(x.size(0), -1)),
        seq(nn.Conv2d(2, 4, (3, 2), padding=(1, 0)), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True),
            nn.Conv2d(4, 6, 3, padding=2, dilation=2, groups=2), nn.AvgPool2d(3, 2, 1)),
        linear(72, 3))
    yield "mobile", (3, 12, 12), 11, Net(
        inverted_residual,
        seq(nn.Conv2d(3, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8), nn.Hardswish()),
        seq(nn.Conv2d(8, 16, 1), nn.ReLU6(), nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.ReLU6(), nn.Conv2d(16, 8, 1)),
        seq(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Hardsigmoid()), linear(8, 4))
    yield "autoencoder", (1, 8, 8), 11, seq(
        nn.Conv2d(1, 4, 3, 2, 1), nn.InstanceNorm2d(4), nn.ConvTranspose2d(4, 8, 3, 2, 1, 1), nn.MaxPool2d(5, 3),
        nn.PixelShuffle(2), nn.Upsample(scale_factor=2), nn.ReplicationPad2d(1))
    yield "lstm", (9, 3), 11, Net(last, nn.LSTM(3, 7, batch_first=True), linear(7, 2))
    yield "lstm_stacked", (6, 2), 11, Net(explicit_state, nn.LSTM(2, 6, 2, batch_first=True), linear(6, 1))
    yield "lstm_attention", (6, 2), 11, Net(
        attend, nn.LSTM(2, 4, 2, batch_first=True, bidirectional=True), linear(8, 1), linear(8, 2))
    yield "gru", (9, 3), 11, Net(last, nn.GRU(3, 5, batch_first=True, bidirectional=True), linear(10, 2))
    yield "gru_hidden", (5, 3), 11, Net(both_ends, nn.GRU(3, 5, 2, batch_first=True, bidirectional=True), linear(10, 2))
    yield "gru_steps", (4, 3), 11, Net(each_step, linear(3, 6), nn.GRU(6, 4, batch_first=True, bias=False))
    yield "rnn", (5, 2), 11, Net(last, nn.RNN(2, 4, batch_first=True, nonlinearity="relu"), linear(4, 1))
    yield "transformer", (5, 8), 14, Net(lambda x, layer: layer(x), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True))


def answer(stem, x):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Without VNNI, ONNX Runtime's default int8 products saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(stem + ".onnx", options)
    # PyTorch sometimes fixes a batch that was asked to be free.
    rows = [session.run(None, {"x": row[None]})[0].ravel() for row in x]
    np.save(stem + "_x.npy", x)
    np.save(stem + "_y.npy", np.stack(rows))


def quantize(source, stem, x, **options):
    class Rows(quantization.CalibrationDataReader):
        rows = iter(x)

        def get_next(self):
            row = next(self.rows, None)
            return None if row is None else {"x": row[None]}

    quantization.quantize_static(source + ".onnx", stem + ".onnx", Rows(), **options)
    answer(stem, x)


def main(folder, everything=False):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.manual_seed(0)
    for index, (name, shape, least, model) in enumerate(models()):
        x = torch.randn(ROWS, *shape)
        model(2 * x + 1)  # gives batch normalisation statistics of its own
        model.eval()
        for opset in range(least, 21) if everything else (least + index % 3, 17 + index % 4):
            stem = f"{folder}/{name}_{opset}"
            free = {"x": {0: "N"}} if opset % 4 else None
            torch.onnx.export(model, (x[:1],), stem + ".onnx", input_names=["x"], opset_version=opset,
                              dynamic_axes=free, dynamo=False, do_constant_folding=opset % 3 > 0)
            answer(stem, x.numpy())
        if name in ("mlp", "cnn2d", "mobile", "lstm"):
            quantize(stem, stem + "_qdq", x.numpy(), per_channel=True)
            quantize(stem, stem + "_qdq_unsigned", x.numpy(), activation_type=quantization.QuantType.QUInt8)
        if not everything:
            continue
        for opset, free in (18, True), (20, False), (23, True):
            if (name, opset) == ("transformer", 23):
                continue  # becomes one Attention operator, which is refused
            stem = f"{folder}/{name}_{opset}_dynamo"
            try:
                torch.onnx.export(model, (x if free else x[:1],), stem + ".onnx", input_names=["x"], opset_version=opset,
                                  dynamic_shapes=({0: torch.export.Dim.AUTO},) if free else None, verbose=False)
                answer(stem, x.numpy())
            except Exception as error:
                print(f"PyTorch or ONNX Runtime fails on {stem}: {type(error).__name__}")


main(*sys.argv[1:])
