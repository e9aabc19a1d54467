"""What LangGraph's clients, Docker and PgBouncer expect."""

import base64
import json
import os
import socket
import socketserver
import subprocess
import tempfile
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from playbook import plan, says, uses
from site_under_test import answers, asking, until

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def test_known_stream_modes_and_other_state_fail_no_run(site, sdk, thread):
    modes = ["messages", "tools", "events", "debug", "tasks", "checkpoints"]
    events = list(sdk.runs.stream(thread, "lead_agent", input=asking(says("Ebb.")) | {"ui": []}, stream_mode=modes))
    assert [event.data[0]["content"] for event in events if event.event == "messages/complete"] == ["Ebb."]
    assert site.http.post(f"/api/threads/{thread}/runs", json={"input": {"mesages": "Hi"}}).status_code == 422
    assert all(site.http.get(path).is_success for path in ("/info", "/ok", "/api/info", "/api/langgraph/ok"))


def test_image_blocks_reach_a_model_that_can_see(new_site, model):
    site = new_site()
    site.write("config.yaml", site.settings | {"models": [site.settings["models"][0] | {"supports_vision": True}]})
    blocks = [
        {"type": "text", "text": plan(says("A dot."))},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}},
        {"type": "image", "base64": PIXEL, "mime_type": "image/png"},
    ]
    values = site.serve().sdk.runs.wait(None, "lead_agent", input={"messages": [{"role": "user", "content": blocks}]})
    assert answers(values) == ["A dot."] and json.dumps(model.requests[0]).count("data:image/png") == 2
    blocks[1]["image_url"]["url"] = "data:image/png;base64," + base64.b64encode(b"words").decode()
    refused = site.http.post("/api/runs/wait", json={"input": {"messages": [{"role": "user", "content": blocks}]}})
    assert refused.status_code == 422 and "not PNG" in refused.text


@pytest.mark.parametrize("backend", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_threads_are_found_by_any_metadata(new_site, request, backend):
    site = new_site(**({"database": request.getfixturevalue("database")} if backend == "postgres" else {})).serve()
    odd = {'a."b$': "x\0y", "潮": [1, {"k": None}], "deep": {"n": 1, "Case": "Up"}, "none": None}
    site.thread(thread_id="odd", metadata=odd)
    site.thread(thread_id="Plain", metadata={"n": 1, "deep": {"n": 11}})
    for wanted, ids in [
        *(({key: value}, ["odd"]) for key, value in odd.items()),
        ({"n": 1}, ["Plain"]),
        ({"deep": {"n": 1}}, ["odd"]),
        ({"deep": {"Case": "up"}}, []),
        ({"deep": {}}, ["Plain", "odd"]),
    ]:
        found = site.sdk.threads.search(metadata=wanted, status="idle", sort_by="thread_id", sort_order="asc")
        assert [one["thread_id"] for one in found] == ids, wanted
        assert site.sdk.threads.count(metadata=wanted) == len(ids)
    assert len(site.sdk.threads.search(ids=["odd", "absent"], sort_by="status")) == 1


def test_a_rootless_engine_is_found_through_its_context(new_site):
    created = []

    class Engine(BaseHTTPRequestHandler):
        def reply(self, status, body):
            self.wfile.write(f"HTTP/1.0 {status} X\r\n\r\n{json.dumps(body)}".encode())

        def do_GET(self):
            about = {"ApiVersion": "1.44", "SecurityOptions": ["name=seccomp", "name=rootless"], "CpuCfsQuota": False}
            self.reply(404, {"message": "none"}) if "/containers/troika" in self.path else self.reply(200, about)

        def do_POST(self):
            created.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.reply(500, {"message": "this engine only listens"})

    site = new_site(sandbox={"provider": "docker"})
    site.env.clear()
    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/s", Engine) as engine:
        threading.Thread(target=engine.serve_forever, daemon=True).start()
        context = {"Name": "lagoon", "Endpoints": {"docker": {"Host": f"unix://{folder}/s"}}}
        site.write(".docker/config.json", {"currentContext": "lagoon"})
        site.write(f".docker/contexts/meta/{sha256(b'lagoon').hexdigest()}/meta.json", context)
        site.serve().results(uses("bash", command="true"))
        engine.shutdown()
    assert created[0]["User"] == "0:0" and "NanoCpus" not in created[0]["HostConfig"]


@pytest.fixture
def pooled(database):
    """Gives the settings for the database behind a PgBouncer in some mode."""
    address, name = database["postgres_url"].removeprefix("postgres://troika@").split("/")
    host, port = address.split(":")
    started = []

    def start(mode):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            own_port = probe.getsockname()[1]
        folder.chmod(0o755)
        (folder / "users").write_text('"troika" ""')
        (folder / "ini").write_text(
            f"[databases]\n{name} = host={host} port={port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {own_port}\nunix_socket_dir =\nauth_type = trust\nauth_file = {folder}/users\n"
            f"pool_mode = {mode}\n"
        )
        as_user = ["-u", "postgres"] if os.geteuid() == 0 else []
        started.append(subprocess.Popen(["/usr/sbin/pgbouncer", "-q", *as_user, folder / "ini"]))
        until(lambda: socket.socket().connect_ex(("127.0.0.1", own_port)) == 0)
        return database | {"postgres_url": f"postgres://troika@127.0.0.1:{own_port}/{name}"}

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield start
        for process in started:
            process.kill()
            process.wait()


@pytest.mark.postgres
def test_pgbouncer_works_in_session_mode(new_site, pooled):
    assert new_site(database=pooled("session")).cli("run", plan(uses("ls", path="."), says("Pooled."))) == "Pooled."


@pytest.mark.postgres
def test_pgbouncer_in_transaction_mode_is_named_as_the_cause(new_site, pooled):
    run = new_site(database=pooled("transaction")).spawn("run", "Hello", stderr=subprocess.STDOUT)
    assert "pool_mode = session" in run.communicate(timeout=60)[0]
