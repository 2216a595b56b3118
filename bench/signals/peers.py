"""Prints the CPU microseconds that a peer takes for one window. usage: peers.py onnxruntime|sklearn MODEL WINDOW CHANNELS"""
import sys, time

import numpy as np

peer, model, window, channels = *sys.argv[1:3], *map(int, sys.argv[3:])
random = np.random.default_rng(0)
windows = random.normal(size=(60, window, channels)).astype("f")
if peer == "onnxruntime":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    answer = lambda x: session.run(None, {"input": x})
else:
    from sklearn.ensemble import RandomForestClassifier

    def bands(x):
        power = np.abs(np.fft.rfft(x - x.mean(1, keepdims=True), axis=1))[:, 1:] ** 2
        return np.log(power.reshape(len(x), 16, -1, channels).mean(2)).reshape(len(x), -1)

    forest = RandomForestClassifier(random_state=0).fit(bands(windows), np.arange(60) % 3)
    answer = lambda x: forest.predict_proba(bands(x))

answer(windows[:1])
start, count = time.process_time(), 0
while time.process_time() - start < 0.2:
    for _ in range(5):
        answer(windows[count % 60][None])
        count += 1
print((time.process_time() - start) / count * 1e6)
