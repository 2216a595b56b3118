"""Detection delay of Holdfast's monitor beside river's ADWIN, PageHinkley and KSWIN.

Holdfast runs with its default budget. Each river detector runs on every
standardised channel, and is tuned on the same quiet stream to the false-alarm
rate that Holdfast showed there.
"""

import functools
import json
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.stats
from river import drift

import product
from streams import SHIFTS, labelled, stream

TRAINING_ROWS = 5000  # in each of three environments
QUIET_ROWS = 20000
LEADS = np.linspace(1000, 5000, 20).astype(int)  # quiet rows before the shift, in each trial
HORIZON = 1000  # a shift missed for this long counts as this delay
ONE_ALARM = 24  # river's alarms within this many rows of the last count as one

# Each detector's one setting, from the most sensitive to the least.
DETECTORS = {
    "ADWIN": (lambda v: drift.ADWIN(delta=v), np.exp(-np.geomspace(0.01, 700, 128))),
    "PageHinkley": (lambda v: drift.PageHinkley(threshold=v), np.geomspace(5, 2000, 128)),
    # The default delta is meant for error rates. This one suits a shift of one deviation.
    "PageHinkley, delta 0.5": (lambda v: drift.PageHinkley(threshold=v, delta=0.5), np.geomspace(2, 2000, 128)),
    "KSWIN": (
        lambda v: drift.KSWIN(alpha=v, seed=0),
        [1.01 * scipy.stats.ks_2samp(np.arange(30), np.arange(30) + gap - 0.5).pvalue for gap in range(15, 31)],
    ),
}


def remember_ks_tests():
    """KSWIN spends its time on a p-value that depends only on the order of two samples. Caching changes no answer."""
    test, answers = scipy.stats.ks_2samp, {}

    def cached(a, b, **options):
        a, b = np.sort(a), np.sort(b)
        both = np.concatenate((a, b))
        gap = np.abs(a.searchsorted(both, "right") - b.searchsorted(both, "right")).max()
        if gap not in answers:
            answers[gap] = test(a, b, **options)
        return answers[gap]

    scipy.stats.ks_2samp = cached


def river_alarms(make, rows):
    detectors, last = [make() for _ in rows[0]], -ONE_ALARM
    for i, row in enumerate(rows):
        fired = False
        for detector, value in zip(detectors, row):
            detector.update(value)
            fired |= detector.drift_detected
        if fired:
            yield i, i - last >= ONE_ALARM
            last = i if i - last >= ONE_ALARM else last


def count_alarms(make, rows, most):
    count = 0
    for _, fresh in river_alarms(make, rows):
        count += fresh
        if count > most:
            break
    return count


def tune(make, settings, rows, allowed):
    """The setting whose alarms are nearest to those allowed, and their number."""
    count = functools.cache(lambda i: count_alarms(lambda: make(settings[i]), rows, np.inf if i == len(settings) - 1 else 3 * allowed))
    low, high = 0, len(settings) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if count(middle) > allowed else (low, middle)
    best = min(low, high, key=lambda i: np.inf if i == low and count(i) > 3 * allowed else abs(count(i) - allowed))
    return settings[best], count(best)


def delay(alarms, trial):
    """Rows from the shift to the first alarm, counting the row of the alarm."""
    lead = len(trial) - HORIZON
    return next((int(i) - lead + 1 for i in alarms if i >= lead), HORIZON)


def synthetic_case(memory):
    random = np.random.default_rng(zlib.crc32(f"memory {memory}".encode()))
    training = [labelled(random, stream(random, TRAINING_ROWS, memory)) for _ in range(3)]
    trials = {s: [stream(random, n + HORIZON, memory, shift=s, start=n) for n in LEADS] for s in SHIFTS}
    return f"lag-1 {memory}", "y", training, stream(random, QUIET_ROWS, memory), trials


def turbine_case():
    training, held = product.turbine_weeks(0)
    held, later = held.drop(columns="NOX"), product.turbine(2014).drop(columns="NOX")
    starts = np.linspace(0, len(later) - HORIZON, len(LEADS)).astype(int)
    trials = [pd.concat([held[:n], later[i : i + HORIZON]]) for n, i in zip(LEADS, starts)]
    return "turbine", "NOX", training, held, {"2014": trials}


def measure(folder, target, training, quiet, trials):
    """For each detector, its false alarms and the mean delay for each shift."""
    model = product.train(folder, training, "--target", target, "--net", "linear", "--method", "erm")
    allowed = len(product.alarms(product.predict(model, quiet)))
    # A trial that begins during a false alarm waits for the next alarm.
    delays = {s: np.mean([delay(product.alarms(product.predict(model, t)), t) for t in trials[s]]) for s in trials}
    results = {"Holdfast": (allowed, delays)}

    seen = pd.concat(training).drop(columns=target)
    standard = lambda table: ((table - seen.mean()) / seen.std()).to_numpy().tolist()
    for name, (make, settings) in DETECTORS.items():
        saved = folder.parent / f"{folder.name} {name} {allowed}.json"
        if not saved.exists():
            setting, count = tune(make, settings, standard(quiet), max(allowed, 1))
            first = lambda t: delay((i for i, _ in river_alarms(lambda: make(setting), standard(t))), t)
            # KSWIN is slow and remembers only 100 rows, so it needs no long lead.
            kept = -HORIZON - 200 if name == "KSWIN" else 0
            saved.write_text(json.dumps([count, {s: np.mean([first(t[kept:]) for t in trials[s]]) for s in trials}]))
        results[name] = json.loads(saved.read_text())
    return results


def main(out):
    remember_ks_tests()
    rates, delays = [], []
    for name, target, training, quiet, trials in [*map(synthetic_case, (0, 0.8, 0.95)), turbine_case()]:
        results = measure(out / name, target, training, quiet, trials)
        rates.append({"False alarms in 1,000 rows": name, **{d: f"{1000 * r[0] / len(quiet):.2f}" for d, r in results.items()}})
        delays += [(shift, name, {d: r[1][shift] for d, r in results.items()}) for shift in trials]
    product.print_table(rates)

    # Each kind of shift weighs the same, however many streams it is tried on.
    logs = np.log(pd.DataFrame([d for _, _, d in delays], index=[shift for shift, _, _ in delays]))
    overall = np.exp(logs.groupby(level=0).mean().mean())
    rows = sorted(((f"{shift}, {name}", d) for shift, name, d in delays), key=lambda row: row[0])
    rows.append(("Geometric mean of the five kinds", overall))
    product.print_table([{"Mean delay in rows": label, **{k: f"{v:.0f}" for k, v in d.items()}} for label, d in rows])
    ratio = overall["Holdfast"] / overall.drop("Holdfast").min()
    print(f"Holdfast's delay is {ratio:.2f} of the best river detector's; the goal is at most 0.5.")
    return int(ratio > 0.5)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
