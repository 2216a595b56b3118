"""Checks the monitor's promises through holdfast train, export and predict.

Usage: accept.py OUT stationary|turbine|contrast [SETS]. Models already in OUT are reused.
"""

import sys
from pathlib import Path

import numpy as np

import product
from streams import labelled, stream

MODELS = {"default": [], "mlp, erm": ["--net", "mlp", "--method", "erm"]}
LABEL_EVERY = 24
missed = []


def checked(name, value, form, low=-np.inf, high=np.inf):
    """Formats a figure, and notes it if it is out of bounds."""
    if not low <= value <= high:
        missed.append(f"{name}: {value:.4g}")
    return format(value, form)


def quietness(name, records):
    return {
        "Stream": name,
        "False alarms in 1,000 rows": checked(name, 1000 * len(product.alarms(records)) / len(records), ".2f", high=2),
        "`shift`": checked(name, product.shifted(records).mean(), ".1%", high=0.05),
        "p under 0.01": f"{(records.p_value < 0.01).mean():.1%}",
        "`fault`": f"{(records.status == 'fault').mean():.1%}",
    }


def stationary(out):
    cases = {
        "Independent rows": dict(memory=0),
        "Lag-1 correlation 0.8": dict(memory=0.8),
        "Lag-1 correlation 0.95": dict(memory=0.95),
        "Heavy tails (Student's t, 3)": dict(memory=0.8, heavy=True),
        "Daily cycle": dict(memory=0.8, cycle=2),
    }
    rows = []
    for seed, (name, options) in enumerate(cases.items()):
        random = np.random.default_rng(seed)
        training = [labelled(random, stream(random, 5000, **options)) for _ in range(3)]
        model = product.train(out / name, training, "--target", "y", "--net", "linear", "--method", "erm")
        fresh = labelled(random, stream(random, 100000, **options))
        records = product.predict(model, fresh)
        cost = rmse(recalibrated(model, fresh, "y"), fresh.y) / rmse(records, fresh.y) - 1
        rows.append(quietness(name, records) | {
            "Coverage": checked(name, coverage(records, fresh.y), ".1%", 0.88, 0.92),
            "Cost of recalibrating": checked(name, cost, "+.1%", high=0.03),
        })
    product.print_table(rows)


def rmse(records, truth):
    return np.sqrt(np.mean((records.prediction - truth) ** 2))


def coverage(records, truth):
    return np.mean((records.lower <= truth) & (truth <= records.upper))


def recalibrated(model, table, target, first=0):
    sparse = table.assign(**{target: table[target].where(table.index % LABEL_EVERY == first)})
    return product.predict(model, sparse, "--labels", target)


def turbine(out):
    weeks, years = [], []
    for name, flags in MODELS.items():
        for rotation in range(3):
            training, held = product.turbine_weeks(rotation)
            model = product.train(out / f"weeks {rotation} {name}", training, "--target", "NOX", *flags)
            records, label = product.predict(model, held), f"Third {rotation + 1} of the weeks, {name}"
            cost = rmse(recalibrated(model, held, "NOX"), held.NOX) / rmse(records, held.NOX) - 1
            weeks.append(quietness(label, records) | {
                "Coverage": checked(label, coverage(records, held.NOX), ".1%", 0.88, 0.92),
                "Cost of recalibrating": checked(label, cost, "+.1%", high=0.03),
            })
        model = product.train(out / f"years {name}", map(product.turbine, (2011, 2012, 2013)), "--target", "NOX", *flags)
        for year in (2014, 2015):
            table, label = product.turbine(year), f"{year}, {name}"
            frozen = product.predict(model, table)
            # The figure depends on the hour at which the labels are taken.
            hours = [recalibrated(model, table, "NOX", first) for first in range(LABEL_EVERY)]
            errors = [rmse(records, table.NOX) for records in hours]
            years.append({
                "Year, model": label,
                "Flagged": checked(label, (frozen.status != "ok").mean(), ".1%", low=0.5),
                "Frozen RMSE": f"{rmse(frozen, table.NOX):.2f}",
                "Frozen coverage": checked(label, coverage(frozen, table.NOX), ".0%", low=0.75),
                "RMSE, labels from row 0": checked(label, errors[0], ".2f", high=4.8),
                "From rows 0 to 23": f"{np.mean(errors):.2f} ({min(errors):.2f} to {max(errors):.2f})",
                "Least coverage": checked(label, min(coverage(r, table.NOX) for r in hours), ".1%", low=0.87),
            })
    product.print_table(weeks)
    product.print_table(years)


def split(path, out):
    """Writes the first four fifths of a set to train on, and the rest to stream."""
    arrays, parts = np.load(path), [out / f"{path.stem}-{part}.npz" for part in ("train", "held")]
    cut = len(arrays["x"]) * 4 // 5
    for part, rows in zip(parts, (slice(cut), slice(cut, None))):
        np.savez(part, x=arrays["x"][rows], y=arrays["y"][rows])
    return parts


def contrast(out, sets):
    out.mkdir(parents=True, exist_ok=True)
    deadlines = {"s75": 200, "s50": 20, "s25": 20, "s10": 20}
    for seen, others in ((("s100", "s90"), deadlines), (("r15", "r-2"), ("r1", "r-5", "r-10"))):
        training, held = zip(*(split(Path(sets, f"{name}.npz"), out) for name in seen))
        # The monitor watches the grid, so a short fit of any network gives the same alarms.
        model = product.train(out / seen[0], training, "--net", "linear", "--method", "erm", "--steps", 200)
        product.print_table([quietness(f"{name}, held out", product.predict(model, path)) for name, path in zip(seen, held)])
        rows = []
        for name in others:
            records = product.predict(model, Path(sets, f"{name}.npz"))
            first = min(product.alarms(records), default=np.inf) + 1
            rows.append({
                "Stream": name,
                "Rows to the alarm": checked(name, first, ".0f", high=deadlines.get(name, np.inf)).replace("inf", "none"),
                "`shift`": f"{product.shifted(records).mean():.1%}",
            })
        product.print_table(rows)


if __name__ == "__main__":
    {"stationary": stationary, "turbine": turbine, "contrast": contrast}[sys.argv[2]](Path(sys.argv[1]), *sys.argv[3:])
    sys.exit("Out of bounds: " + "; ".join(missed) if missed else 0)
