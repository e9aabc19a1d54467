"""Servers that share one PostgreSQL, and what a step costs that database."""

import asyncio
import contextlib
import os
import subprocess
from pathlib import Path

from model import Model
from product import USUAL_WINDOW, Project, timed

RUNS, AT_ONCE, STEPS = 1_000, 100, 6
# Each commit renews its process's lease.
WORK = """SELECT sum(calls), sum(wal_bytes), sum(calls) FILTER (WHERE query LIKE 'INSERT INTO processes%')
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


async def work_through(project: Project, first: int) -> None:
    for number in range(first, RUNS, AT_ONCE):
        await project.wait_for_run(f"PLAN read {STEPS - 1} 0", f"t{number}")


async def replicas(scratch: Path, model: Model) -> None:
    for count in (1, 2):
        server = os.environ["TROIKA_TEST_POSTGRES_URL"]
        url = f"{server}/replicas_{count}"
        ask(f"{server}/postgres", f"CREATE DATABASE replicas_{count}")
        database = {"backend": "postgres", "postgres_url": url}
        projects = [Project(scratch, model, USUAL_WINDOW, database=database) for _ in range(count)]
        async with contextlib.AsyncExitStack() as serving:
            for project in projects:
                project.env["TROIKA_HOME"] = str(scratch / f"volume-{count}")
                await serving.enter_async_context(project.serving())
            ask(url, "CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()")
            before = cpu_of_database()
            took = await timed(asyncio.gather(*(work_through(projects[n % count], n) for n in range(AT_ONCE))))
            cpu = (cpu_of_database() - before) * 1000 / RUNS / STEPS
        statements, log, commits = (float(total) / RUNS / STEPS for total in ask(url, WORK))
        print(
            f"{count} on PostgreSQL: {RUNS / took:.0f} runs a second; for a step, {statements:.1f} statements, ", end=""
        )
        print(f"{commits:.2f} commits, {log / 1000:.1f} kB of WAL and {cpu:.2f} ms of the database's CPU")
