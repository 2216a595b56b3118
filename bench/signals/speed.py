"""Times signal models beside their peers, and the agent on three channels at 25.6 kHz. Every time is CPU time.

usage: speed.py BIN SCRATCH [windows|agent|arm...]
BIN holds holdfast, holdfastd, stream.test and arm64/. SKLEARN_PYTHON names a Python with scikit-learn, if this one lacks it.
"""
import json, os, re, subprocess, sys, time
from pathlib import Path

import numpy as np
import pandas as pd

BIN, SCRATCH, HERE = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(__file__).resolve().parent
RATE, BLOCK, AXES = 25_600, 256, ["x", "y", "z"]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, **options).stdout


def vibration(seed, samples, fault):
    """Noise, a shaft's tone, and for a fault faint knocks that ring."""
    random, t = np.random.default_rng(seed), np.arange(samples)
    knocks = fault / 2 * np.exp(-(t % (37 + 20 * fault)) / 6) * np.sin(t * (1 + fault / 2))
    return (random.normal(size=(samples, 3)) + (np.sin(t / 9) / 2 + knocks)[:, None] * random.uniform(0.7, 1.3, 3)).round(4)


def model(window):
    """Trained with the defaults, on three machines."""
    folder = SCRATCH / f"window{window}"
    if not (folder / "model.int8.onnx").exists():
        parts = [pd.DataFrame(vibration([env, fault], 12 * window, fault), columns=AXES).assign(env=env, recording=f"{env}-{fault}", fault=f"f{fault}")
                 for env in range(3) for fault in range(3)]
        pd.concat(parts).to_csv(SCRATCH / "train.csv", index=False)
        run(BIN / "holdfast", "train", SCRATCH / "train.csv", "--target", "fault", "--env", "env", "--group", "recording",
            "--window", window, "--stride", window, "--out", folder)
        run(BIN / "holdfast", "export", folder)
    return folder / "model.int8.onnx"


def windows():
    print("| Window | Holdfast, µs | ONNX Runtime | NumPy and a forest |\n|---|---|---|---|")
    for window in 64, 1024, 4096:
        file, times = model(window), []
        for _ in range(3):
            ours = run(BIN / "stream.test", "-test.run=^$", "-test.bench=^BenchmarkWindow$", f"-test.benchtime={1_000_000 // window // 4}x", "-window-model", file)
            times.append([float(re.search(r"(\S+) cpu-", ours)[1])] + [
                float(run(python, "-B", HERE / "peers.py", peer, file, window, 3))
                for python, peer in ((sys.executable, "onnxruntime"), (os.environ.get("SKLEARN_PYTHON", sys.executable), "sklearn"))])
        ours, *theirs = np.min(times, 0)
        print(f"| {window} × 3 | {ours:.0f} |", *(f"{t:.0f} ({t / ours:.1f}×) |" for t in theirs), flush=True)


def second_of_blocks():
    return [json.dumps(dict(zip(AXES, block.T.tolist())), separators=(",", ":")).encode() + b"\n" for block in vibration(9, RATE, 1).reshape(-1, BLOCK, 3)]


def start_agent(*program, **options):
    settings = SCRATCH / "holdfast.toml"
    settings.write_text(f'model = "{model(1024)}"\nstate = "{SCRATCH}/state{time.time_ns()}"\nlisten = "off"\n[[source]]\nurl = "stdin:"\n')
    return subprocess.Popen([*program, "--config", settings], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0, **options)


def cpu_seconds(process):
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def agent():
    """Its start, and the first second of signal, are not counted."""
    blocks = second_of_blocks()
    print("| Seconds of signal | Sent | Share of a core | Peak memory, MB | Records |\n|---|---|---|---|---|")
    for seconds, paced in (10, True), (100, False), (1000, False):
        with open(SCRATCH / "records", "w") as out:
            process = start_agent(BIN / "holdfastd", stdout=out)
        process.stdin.write(b"".join(blocks))
        time.sleep(1)
        start, before = time.time(), cpu_seconds(process)
        for i, block in enumerate(blocks * seconds):
            time.sleep(max(0, start + i * BLOCK / RATE - time.time()) * paced)
            process.stdin.write(block)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
        process.stdin.close()
        used = os.wait4(process.pid, 0)[2]
        records = (SCRATCH / "records").read_text().count("\n")
        print(f"| {seconds} | {'in real time' if paced else 'at once'} | {(used.ru_utime + used.ru_stime - before) / seconds:.1%} | {peak / 1024:.0f} | {records} |", flush=True)


def arm():
    run("cc", "-shared", "-fPIC", "-o", SCRATCH / "count.so", HERE.parent / "peers/plugin/count.c")
    qemu, blocks = ["qemu-aarch64", "-cpu", "cortex-a72"], b"".join(second_of_blocks())
    quiet = {**os.environ, "GOMAXPROCS": "1", "GODEBUG": "asyncpreemptoff=1"}
    said = [start_agent(*qemu, "-plugin", SCRATCH / "count.so", BIN / "arm64/holdfastd", stdout=subprocess.PIPE, env=quiet).communicate(blocks * seconds)[0].splitlines()
            for seconds in (1, 3)]
    print(f"arm64 instructions for a second of signal: {(int(said[1][-1]) - int(said[0][-1])) / 2e6:.0f} million")
    native = start_agent(BIN / "holdfastd", stdout=subprocess.PIPE).communicate(blocks * 3)[0].splitlines()
    pairs = [(json.loads(a), json.loads(b)) for a, b in zip(native, said[1][:-1], strict=True)]
    same = sum((a["prediction"], a["status"]) == (b["prediction"], b["status"]) for a, b in pairs)
    print(f"{same} of {len(pairs)} records agree with this machine's; probabilities differ by at most {max(abs(a['probability'] - b['probability']) for a, b in pairs):.1g}")


SCRATCH.mkdir(parents=True, exist_ok=True)
for part in sys.argv[3:] or ("windows", "agent", "arm"):
    {"windows": windows, "agent": agent, "arm": arm}[part]()
