"""Measures the agent on the gas turbine model: measure.py BIN WORK [MEASUREMENT...]

HOLDFAST_PYTHON, if set, runs the service in peer.py beside it, and HOLDFAST_BASELINE an earlier build's folder of programs.
"""
import contextlib
import csv
import getpass
import http.client
import itertools
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

BIN, WORK = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
DATA = Path(os.environ["HOLDFAST_DATA"], "sensors/gas_turbine")
MODEL = WORK / "run/model.int8.onnx"
BROKERS = {}  # by port
ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]

HEADER, *ROWS = (DATA / "gt_2013.csv").read_text().splitlines(keepends=True)
OBJECTS = [json.dumps({k: float(v) for k, v in row.items()}) + "\n" for row in csv.DictReader([HEADER] + ROWS)]


def repeated(lines, count):
    return "".join(itertools.islice(itertools.cycle(lines), count)).encode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get(port, path):
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


def until(done, seconds=60):
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            sys.exit("gave up waiting")
        time.sleep(0.02)


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def agent(source, sink="stdout:", port=0, send=None, programs=BIN):
    shutil.rmtree(WORK / "state", ignore_errors=True)
    settings = WORK / "holdfast.toml"
    only = f', send = "{send}"' if send else ""
    settings.write_text(f'model = "{MODEL}"\nstate = "state"\nlisten = "127.0.0.1:{port}"\n'
                        f'source = [{{url = "{source}"}}]\nsink = [{{url = "{sink}"{only}}}]\n')
    return [programs / "holdfastd", "--config", settings]


@contextlib.contextmanager
def ready(source, sink="stdout:"):
    port = free_port()
    with running(agent(source, sink, port), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        until(lambda: get(port, "/healthz") == b"ok\n")
        process.sent = lambda: json.loads(get(port, "/status"))["sinks"][0]["sent"]
        yield process


@contextlib.contextmanager
def broker():
    """Mosquitto with its default limits."""
    port = free_port()
    (WORK / "mosquitto.conf").write_text(f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n")
    with running(["mosquitto", "-c", WORK / "mosquitto.conf"], stderr=subprocess.DEVNULL) as BROKERS[port]:
        until(lambda: subprocess.run(publisher(port, "-n"), stderr=subprocess.DEVNULL).returncode == 0)
        yield port


def publisher(port, mode):
    return ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-q", "1", "-t", "readings", mode]


def field(process, file, name):
    lines = Path(f"/proc/{process.pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name + ":"))


def resident_mib(process):
    return field(process, "status", "VmRSS") / 1024


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def rate(command, rows, every_row=True):
    """Rows in a second of processor time through a command on one core, its start included."""
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with open(WORK / "input", "rb") as readings:
        start = spent()
        with subprocess.Popen(ONE_CORE + command, stdin=readings, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            answered = sum(chunk.count(b"\n") for chunk in iter(lambda: process.stdout.read1(1 << 20), b""))
    assert process.returncode == 0 and (answered == rows if every_row else 0 < answered < rows), answered
    return rows / (spent() - start)


def stdin():
    """Takes turns between the contenders, and keeps the best of five."""
    rows = 1_000_000
    python, baseline = os.environ.get("HOLDFAST_PYTHON"), os.environ.get("HOLDFAST_BASELINE")
    peer = [python, Path(__file__).with_name("peer.py"), WORK / "run/model.onnx"]
    for name, text in [("CSV", HEADER.encode() + repeated(ROWS, rows)), ("JSON Lines", repeated(OBJECTS, rows))]:
        (WORK / "input").write_bytes(text)
        runs = {"every record": lambda: rate(agent("stdin:"), rows), "only changes": lambda: rate(agent("stdin:", send="changes"), rows, False)}
        if baseline:
            runs["the baseline"] = lambda: rate(agent("stdin:", programs=Path(baseline)), rows)
        if python and name != "CSV":
            runs["Python with a plain monitor"] = lambda: rate(peer + [DATA / "gt_2013.csv"], rows)
            runs["Python that only predicts"] = lambda: rate(peer, rows)
        rounds = [[run() for run in runs.values()] for _ in range(5)]
        best = [max(rates) for rates in zip(*rounds)]
        for i, what in enumerate(runs):
            ratios = f"; every record is {best[0] / best[i]:.2f} times as fast, only changes {best[1] / best[i]:.2f}" if i > 1 else ""
            print(f"standard input, {name}, {what}: {best[i]:,.0f} rows a second on one core{ratios}")
    (WORK / "input").unlink()


def memory():
    million, sizes = repeated(ROWS, 1_000_000), []
    with ready("stdin:") as process:
        process.stdin.write(HEADER.encode())
        for _ in range(10):
            process.stdin.write(million)
            sizes.append(f"{resident_mib(process):.1f}")
    print("resident MiB after each of ten million rows:", *sizes)


def publish(process, port, per_second, seconds):
    """Returns how long after the last reading its record was confirmed."""
    burst = max(1, per_second // 100)
    lines = itertools.cycle(OBJECTS)
    with running(publisher(port, "-l"), stdin=subprocess.PIPE, bufsize=0) as sender:
        start = time.monotonic()
        for sent in range(0, per_second * seconds, burst):
            time.sleep(max(0, start + sent / per_second - time.monotonic()))
            sender.stdin.write("".join(itertools.islice(lines, burst)).encode())
        until(lambda: process.sent() == per_second * seconds)
        return time.monotonic() - start - sent / per_second


def mqtt():
    with broker() as port, ready(f"mqtt://127.0.0.1:{port}/readings", f"mqtt://127.0.0.1:{port}/records") as process:
        lag = publish(process, port, 10_000, 20)
        print(f"MQTT in and out at QoS 1, 10,000 a second for 20 s: none lost, the last {lag:.2f} s behind, "
              f"{cpu_seconds(process) / 20:.0%} of a core, {resident_mib(process):.1f} MiB")


def outage():
    with broker() as port, broker() as away, ready(f"mqtt://127.0.0.1:{port}/readings", f"mqtt://127.0.0.1:{away}/records") as process:
        stuck = BROKERS[away]
        stuck.send_signal(signal.SIGSTOP)
        threading.Timer(10, stuck.send_signal, [signal.SIGCONT]).start()
        lag = publish(process, port, 10_000, 10)
        print(f"the same with the sink's broker frozen for 10 s: none lost, the spool empty {lag:.1f} s later")


def idle():
    with broker() as port, ready(f"mqtt://127.0.0.1:{port}/readings", f"mqtt://127.0.0.1:{port}/records") as process:
        time.sleep(3)
        print(f"idle: {resident_mib(process):.1f} MiB")
        before = field(process, "io", "write_bytes")
        publish(process, port, 10, 120)
        written = field(process, "io", "write_bytes") - before
        print(f"MQTT in and out, 10 a second for two minutes: {resident_mib(process):.1f} MiB, {written / 2048:.0f} KiB written a minute")


def post():
    port, requests = free_port(), 10_000
    with ready(f"http://127.0.0.1:{port}/readings") as process:
        connection, start = http.client.HTTPConnection("127.0.0.1", port), time.monotonic()
        for body in itertools.islice(itertools.cycle(OBJECTS), requests):
            connection.request("POST", "/readings", body.encode())
            connection.getresponse().read()
        elapsed = time.monotonic() - start
        until(lambda: process.sent() == requests)
        print(f"HTTP, one reading at a time: {elapsed / requests * 1e6:.0f} µs there and back, "
              f"{cpu_seconds(process) / requests * 1e6:.0f} µs of the agent's time")


def size():
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", WORK / "arm64", "./cmd/holdfastd"], check=True,
                   env=os.environ | {"GOOS": "linux", "GOARCH": "arm64", "CGO_ENABLED": "0"})
    print(f"stripped arm64 binary: {(WORK / 'arm64').stat().st_size / 1e6:.1f} MB")


if not MODEL.exists():
    years = [DATA / f"gt_{year}.csv" for year in (2011, 2012, 2013)]
    trainer = Path(os.environ.get("HOLDFAST_BASELINE", BIN), "holdfast")  # both builds must read the model
    subprocess.run([trainer, "train", *years, "--target", "NOX", "--ignore", "CO", "--method", "erm", "--net", "mlp",
                    "--out", MODEL.parent], check=True)
    subprocess.run([trainer, "export", MODEL.parent], check=True)
for measurement in (stdin, memory, mqtt, outage, post, idle, size):
    if measurement.__name__ in sys.argv[3:] or not sys.argv[3:]:
        measurement()
