"""Measures launch-to-healthy, idle memory and concurrent runs. Linux only.

TROIKA_BIN=target/release/troika target/api-tests/python/bin/python tests/api/benchmark.py [RUNS]
"""

import http.client
import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from playbook import Playbook, says, uses
from site_under_test import OUTPUTS, Site, asking

LAUNCHES = 11
MODEL_SECONDS = 0.2


def call(site, method, path, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", site.port, timeout=600)
    try:
        connection.request(method, path, body and json.dumps(body))
        return json.load(connection.getresponse())
    finally:
        connection.close()


def megabytes(site, field):
    status = Path(f"/proc/{site.server.pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def launch(site):
    began = time.perf_counter()
    site.launch()
    assert call(site, "GET", "/health")["status"] == "healthy"
    return (time.perf_counter() - began) * 1000


def measure(site, runs):
    print(f"first launch, which makes the database: {launch(site):.0f} ms")
    times = []
    for _ in range(LAUNCHES):
        site.server.terminate()
        site.server.wait()
        times.append(launch(site))
    print(f"launch to healthy, median of {LAUNCHES}: {statistics.median(times):.0f} ms")
    time.sleep(2)
    print(f"idle memory: {megabytes(site, 'VmRSS'):.1f} MB")

    steps = [uses("write_file", path=f"{OUTPUTS}/{n}.txt", content="x") for n in range(5)] + [says("Finished.")]
    body = {"input": asking(*(step | {"delay": MODEL_SECONDS} for step in steps))}
    began = time.perf_counter()
    with ThreadPoolExecutor(runs) as pool:
        results = list(pool.map(lambda _: call(site, "POST", "/api/runs/wait", body), range(runs)))
    took = time.perf_counter() - began
    failed = sum(result.get("messages", [{}])[-1].get("content") != "Finished." for result in results)
    files = len(list(site.root.glob(".troika/threads/*/user-data/outputs/*.txt")))
    print(f"{runs} runs of five steps and an answer: {took:.2f} s, {failed} failed, {files} files written")
    print(f"the model's share: {len(steps) * MODEL_SECONDS:.1f} s; peak memory: {megabytes(site, 'VmHWM'):.0f} MB")
    return failed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder, Playbook(remember=False))
        try:
            sys.exit(bool(measure(site, int(sys.argv[1]) if len(sys.argv) > 1 else 200)))
        finally:
            site.close()
