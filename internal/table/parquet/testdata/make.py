"""Writes the test's files with PyArrow."""
import datetime
import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

times = [datetime.datetime(2024, 5, 1, 10, 0, 0, 250000), None, datetime.datetime(1969, 12, 31, 23, 59, 59)]
table = pa.table({
    "at": pa.array(times, pa.timestamp("us", "UTC")),
    "day": [datetime.date(2024, 5, 1), None, datetime.date(1969, 12, 31)],
    "0": pa.array([0.1, None, float("nan")], pa.float32()),
    "half": np.array([1.5, -2, 0.25], np.float16),
    "count": pa.array([4_000_000_000, 0, None], pa.uint32()),
    "price": [decimal.Decimal("-12.50"), decimal.Decimal("0.01"), None],
    "on": [True, False, None],
    "site": pa.array(['a "b"', "é", None]).dictionary_encode(),
    "air": [{"temp": 21.5}, None, {"temp": -3.0}],
    "block": [[1, 2], [], [None, 4]],
})
pq.write_table(table, "zstd.parquet", compression="zstd", row_group_size=2, store_schema=False)
pq.write_table(table, "int96.parquet", use_deprecated_int96_timestamps=True, data_page_version="2.0", store_schema=False)
