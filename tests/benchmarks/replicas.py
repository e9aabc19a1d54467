"""Servers that share one PostgreSQL, and what a step costs that database."""

import asyncio
import contextlib
import multiprocessing
import os
import socket
import subprocess
import threading
import time
from pathlib import Path

from model import Model
from product import USUAL_WINDOW, Project, timed

TOTAL_STEPS = 12_000
AT_ONCE = 100
# The number of replicas, the steps of each run, and whether the database is at a distance.
CASES = [(1, 6, False), (2, 6, False), (1, 6, True), (1, 30, True)]
ROUND_TRIP = 0.0005
# Each commit is one call of `run_jobs`. The statements within that call are not counted.
WORK = """SELECT sum(calls), sum(wal_bytes), sum(calls) FILTER (WHERE query LIKE 'SELECT pg_temp.%run_jobs%')
    FROM pg_stat_statements"""


def ask(url: str, query: str) -> list[str]:
    return subprocess.check_output(["psql", "-XAtq", url, "-c", query], text=True).strip().split("|")


def cpu_of_database() -> float:
    """In seconds, for all of its processes, those that have ended included."""
    folder = ask(f"{os.environ['TROIKA_TEST_POSTGRES_URL']}/postgres", "SHOW data_directory")[0]
    main = Path(folder, "postmaster.pid").read_text().split()[0]
    ticks = 0
    for pid in [main, *Path(f"/proc/{main}/task/{main}/children").read_text().split()]:
        with contextlib.suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def forward(source: socket.socket, target: socket.socket, delay: float) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            if delay:
                time.sleep(delay)
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def relay(listener: socket.socket, host: str, port: int) -> None:
    while True:
        near, far = listener.accept()[0], socket.create_connection((host, port))
        for source, target, delay in ((near, far, ROUND_TRIP), (far, near, 0)):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=forward, args=(source, target, delay), daemon=True).start()


def from_afar(server: str) -> str:
    """The address of a relay to `server` that adds at least `ROUND_TRIP` to each exchange."""
    host, port = server.rpartition("@")[2].split(":")
    listener = socket.create_server((host, 0))
    multiprocessing.Process(target=relay, args=(listener, host, int(port)), daemon=True).start()
    return f"{server.rpartition(':')[0]}:{listener.getsockname()[1]}"


async def work_through(project: Project, first: int, steps: int) -> None:
    for number in range(first, TOTAL_STEPS // steps, AT_ONCE):
        await project.wait_for_run(f"PLAN read {steps - 1} 0", f"t{number}")


async def replicas(scratch: Path, model: Model) -> None:
    for count, steps, is_distant in CASES:
        name = f"replicas_{count}_steps_{steps}{'_distant' if is_distant else ''}"
        server = os.environ["TROIKA_TEST_POSTGRES_URL"]
        url = f"{server}/{name}"
        ask(f"{server}/postgres", f"CREATE DATABASE {name}")
        database = {"backend": "postgres", "postgres_url": f"{from_afar(server)}/{name}" if is_distant else url}
        projects = [Project(scratch, model, USUAL_WINDOW, database=database) for _ in range(count)]
        async with contextlib.AsyncExitStack() as serving:
            for project in projects:
                project.env["TROIKA_HOME"] = str(scratch / f"volume-{name}")
                await serving.enter_async_context(project.serving())
            ask(url, "CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()")
            before = cpu_of_database()
            clients = [work_through(projects[n % count], n, steps) for n in range(AT_ONCE)]
            took = await timed(asyncio.gather(*clients))
            cpu = (cpu_of_database() - before) * 1000 / TOTAL_STEPS
        queries, log, commits = (float(total) / TOTAL_STEPS for total in ask(url, WORK))
        print(f"{name}: {TOTAL_STEPS / took:.0f} steps a second; for a step, {queries:.1f} queries, ", end="")
        print(f"{commits:.2f} commits, {log / 1000:.1f} kB of WAL and {cpu:.2f} ms of the database's CPU")
