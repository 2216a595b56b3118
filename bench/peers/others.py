"""Exports untrained networks of the kinds that users bring, into a folder."""
import sys
import warnings

import torch
from torch import nn

warnings.simplefilter("ignore")
torch.manual_seed(1)
Chain = nn.Sequential


class Residual(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.body = Chain(conv(c, c), nn.Conv2d(c, c, 3, padding=1), nn.BatchNorm2d(c))

    def forward(self, x):
        return torch.relu(x + self.body(x))


class Recurrent(nn.Module):
    def __init__(self, kind, inputs, hidden, layers):
        super().__init__()
        self.cells, self.last = kind(inputs, hidden, layers, batch_first=True), nn.Linear(hidden, 3)

    def forward(self, x):
        return self.last(self.cells(x)[0][:, -1])


def conv(i, o, stride=1):
    return Chain(nn.Conv2d(i, o, 3, stride, 1), nn.ReLU())


def separable(i, o, stride=1):
    return Chain(nn.Conv2d(i, i, 3, stride, 1, groups=i), nn.ReLU6(), nn.Conv2d(i, o, 1), nn.ReLU6())


def head(pool, channels, classes):
    return Chain(pool(1), nn.Flatten(), nn.Linear(channels, classes))


def dense(widths, *after):
    layers = [layer for i, o in zip(widths, widths[1:-1]) for layer in (nn.Linear(i, o), *(make(o) for make in after))]
    return Chain(*layers, nn.Linear(widths[-2], widths[-1]))


mobile = [(8, 16, 1), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1), (64, 128, 2), (128, 128, 1)]
networks = {
    "autoencoder": ((640,), dense([640, 128, 128, 8, 128, 640], lambda _: nn.ReLU())),
    "gelu-mlp": ((50,), dense([50, 200, 200, 5], nn.LayerNorm, lambda _: nn.GELU())),
    "conv1d": ((6, 128), Chain(
        nn.Conv1d(6, 24, 7, padding=3), nn.ReLU(), nn.MaxPool1d(2), nn.Conv1d(24, 48, 5, 2), nn.ReLU(),
        nn.Conv1d(48, 48, 3, dilation=2), nn.ReLU(), head(nn.AdaptiveAvgPool1d, 48, 6), nn.Softmax(1))),
    "gru": ((50, 8), Recurrent(nn.GRU, 8, 48, 1)),
    "lstm-2x128": ((30, 12), Recurrent(nn.LSTM, 12, 128, 2)),
    "keyword-cnn": ((1, 49, 10), Chain(
        nn.Conv2d(1, 64, (10, 4), 2, (4, 1)), nn.ReLU(), *(separable(64, 64) for _ in range(4)),
        head(nn.AdaptiveAvgPool2d, 64, 12))),
    "mobilenet": ((3, 96, 96), Chain(conv(3, 8, 2), *(separable(*s) for s in mobile), head(nn.AdaptiveAvgPool2d, 128, 2))),
    "resnet-8": ((3, 32, 32), Chain(
        conv(3, 16), Residual(16), conv(16, 32, 2), Residual(32), conv(32, 64, 2), Residual(64),
        head(nn.AdaptiveAvgPool2d, 64, 10))),
}
for name, (shape, network) in networks.items():
    torch.onnx.export(
        network.eval(), torch.rand(2, *shape), f"{sys.argv[1]}/{name}.onnx", dynamo=False, opset_version=20,
        input_names=["x"], output_names=["y"], dynamic_axes={"x": {0: "n"}, "y": {0: "n"}})
