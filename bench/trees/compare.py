"""Times boosting beside LightGBM, and forests beside scikit-learn's ExtraTrees.

Each side gets one core, the same rows, trees and leaves, and bins its own data.
Times are CPU seconds, the best of alternating runs. LightGBM runs in both of
its histogram layouts and keeps the faster. Error is the RMSE or the root Brier
score on rows that were not trained on.

    compare.py TEST_BINARY [TABLE...]
"""
import json
import os
import re
import subprocess
import sys
import tempfile
import time

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", GOMAXPROCS="1")

import lightgbm
import numpy as np
import pandas as pd
import sklearn
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

TREES, LEAVES = 100, 31
FOREST_TREES, FOREST_LEAVES, FOREST_ROWS = 48, 256, 20_000


def synthetic(rows, columns, classes=0, missing=0.0):
    """Friedman's first problem, with a weak effect of every other column."""
    random = np.random.default_rng(rows + columns)
    x = random.random((rows + 20_000, columns), dtype=np.float32)
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    y += x[:, 5:] @ (8 / np.arange(5, columns, dtype=np.float32)) + random.normal(size=len(x))
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    if missing:
        x[random.random(x.shape) < missing] = np.nan
    return x, y, rows, classes


def real(name, classify=False):
    """A public task's training file, with a random quarter kept for the error."""
    frame = pd.read_csv(f"{os.environ['HOLDFAST_DATA']}/shift/{name}/train.csv.gz").sample(frac=1, random_state=0)
    y = pd.factorize(frame.y)[0] if classify else frame.y.to_numpy()
    x = frame.drop(columns=["env", "y"]).select_dtypes("number").to_numpy(np.float32)
    return x, y, len(x) * 3 // 4, int(y.max()) + 1 if classify else 0


TABLES = {
    "small": lambda: synthetic(2_000, 10),
    "medium": lambda: synthetic(20_000, 50),
    "gaps": lambda: synthetic(20_000, 50, classes=2, missing=0.1),
    "wide": lambda: synthetic(2_000, 200),
    "wider": lambda: synthetic(10_000, 500),
    "classes": lambda: synthetic(10_000, 20, classes=6),
    "million": lambda: synthetic(1_000_000, 50),
    "bike_dc": lambda: real("bike_dc"),
    "temp_forecast": lambda: real("temp_forecast"),
    "elec2": lambda: real("elec2", classify=True),
    "wearable_older": lambda: real("wearable_older", classify=True),
}


def error(answers, y, classes):
    truth = np.eye(classes)[y] if classes else y[:, None]
    return np.sqrt(((answers.reshape(truth.shape) - truth) ** 2).sum(1).mean())


def holdfast(folder, x, train, classes, **learner):
    request = dict(Folder=folder, Rows=len(x), Train=train, Labels=classes, **learner)
    out = subprocess.check_output(
        [sys.argv[1], "-test.run=^$", "-test.bench=Request", "-test.benchtime=1x"],
        env=os.environ | {"HOLDFAST_TREES_REQUEST": json.dumps(request)}, text=True)
    return float(re.search(r"(\S+) cpu-s", out)[1]), np.fromfile(f"{folder}/answers", "<f4")


def boosting(folder, x, y, train, classes):
    # LightGBM grows a tree for each class in a round; Holdfast grows one for all.
    trees = TREES * classes if classes > 2 else TREES
    l2 = classes / (1 - 1 / classes) if classes else 1  # in rows, where LightGBM counts hessians
    seconds, scores = holdfast(folder, x, train, classes, Boosting=dict(
        Trees=trees, Leaves=LEAVES, MinLeaf=20, ColumnShare=1, RowShare=1, Rate=0.1, L2=l2))
    if classes:
        scores = np.exp(scores.reshape(-1, classes).astype(float))
        scores /= scores.sum(1, keepdims=True)
    return seconds, scores


def boosting_peer(x, y, train, classes):
    objective = dict(objective="multiclass", num_class=classes) if classes > 2 else dict(objective="binary" if classes else "l2")
    seconds = []
    for layout in "force_row_wise", "force_col_wise":
        settings = objective | {layout: True} | dict(
            num_leaves=LEAVES, min_data_in_leaf=20, learning_rate=0.1, lambda_l2=1, num_threads=1, verbose=-1)
        start = time.process_time()
        model = lightgbm.train(settings, lightgbm.Dataset(x[:train], y[:train]), TREES, keep_training_booster=True)
        seconds.append(time.process_time() - start)
    answers = model.predict(x[train:])
    return min(seconds), np.c_[1 - answers, answers] if classes == 2 else answers


def forest(folder, x, y, train, classes):
    return holdfast(folder, x, train, classes, Forest=dict(
        Trees=FOREST_TREES, Leaves=FOREST_LEAVES, MinLeaf=5, ColumnShare=0.5, MaxRows=FOREST_ROWS))


def forest_peer(x, y, train, classes):
    sample = dict(bootstrap=True, max_samples=FOREST_ROWS) if train > FOREST_ROWS else {}
    model = (ExtraTreesClassifier if classes else ExtraTreesRegressor)(
        FOREST_TREES, max_leaf_nodes=FOREST_LEAVES, min_samples_leaf=5, max_features=0.5, random_state=0, **sample)
    start = time.process_time()
    model.fit(x[:train], y[:train])
    return time.process_time() - start, (model.predict_proba if classes else model.predict)(x[train:])


def main():
    print(f"LightGBM {lightgbm.__version__}, scikit-learn {sklearn.__version__}\n")
    print("| Table | Rows × columns | Learner | Holdfast (s) | Peer (s) | Speed ratio | Error ratio |\n" + "|---" * 7 + "|")
    for name in sys.argv[2:] or TABLES:
        x, y, train, classes = table = TABLES[name]()
        with tempfile.TemporaryDirectory() as folder:
            np.vstack([x.T, y.astype(np.float32)]).astype("<f4").tofile(f"{folder}/columns")
            for learner, peer in (boosting, boosting_peer), (forest, forest_peer):
                runs = [(learner(folder, *table), peer(*table)) for _ in range(3 if x.size < 2e6 else 2)]
                ours, theirs = (min(seconds for seconds, _ in side) for side in zip(*runs))
                our_error, their_error = (error(answers, y[train:], classes) for _, answers in runs[0])
                print(f"| {name} | {train:,} × {x.shape[1]} | {learner.__name__} | {ours:.3f} | {theirs:.3f} "
                      f"| {theirs / ours:.1f} | {our_error / their_error:.3f} |", flush=True)


if __name__ == "__main__":
    main()
