"""Loads one file as a user of pandas would, to float32 columns: peer.py KIND FILE. Prints CPU seconds, rows and a sum."""
import json
import sys
import time

import pandas as pd

kind, path = sys.argv[1:]
start = time.process_time()
if kind == "csv":
    table = pd.read_csv(path)
elif kind == "long":
    reports = pd.read_csv(path, dtype={"sensor": "category"})
    reports["time"] = pd.to_datetime(reports.time, format="ISO8601").dt.floor("min")
    table = reports.pivot(index="time", columns="sensor", values="value").ffill(limit=2)
elif kind == "nested":
    table = pd.read_json(path, lines=True, convert_dates=False)
    table = pd.concat([table.y] + [pd.DataFrame(table[name].tolist()) for name in ("air", "power")], axis=1)  # faster than json_normalize
else:
    with open(path) as file:
        table = pd.DataFrame([{"y": row["y"], **row["air"], **row["power"]} for row in json.load(file)])
values = table.select_dtypes("number").astype("float32")
print(time.process_time() - start, len(values), values.y.astype("float64").sum())
