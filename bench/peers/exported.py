"""Gathers exported models of numeric tables. MODELS is a folder with NAME.onnx, and its rows in NAME.csv."""
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd

for path in Path(os.environ["MODELS"]).glob("*.onnx"):
    manifest = next(json.loads(p.value) for p in onnx.load(path).metadata_props if p.key == "holdfast")
    rows = pd.read_csv(path.with_suffix(".csv"))[[feature["name"] for feature in manifest["features"]]]
    np.save(Path(sys.argv[1], path.stem), np.resize(rows.to_numpy(np.float32), (2048, rows.shape[1])))
    shutil.copy(path, sys.argv[1])
