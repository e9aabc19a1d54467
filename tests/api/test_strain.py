"""A full disk, quiet clients, large input, and files that a command has locked."""

import io
import json
import os
import socket
import subprocess
import time
import zipfile
from pathlib import Path

import httpx
import pytest

import site_under_test
from playbook import plan, says, uses
from site_under_test import answers, asking, until

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a disk")


def peak_mb(site):
    return int(Path(f"/proc/{site.server.pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


@pytest.fixture
def unprivileged(tmp_path_factory, monkeypatch):
    """Root ignores permissions, so Troika runs as an ordinary user of a user namespace."""
    if os.geteuid() == 0:
        script = tmp_path_factory.mktemp("bin") / "troika"
        script.write_text(f'#!/bin/sh\nexec unshare --map-user=1234 --map-group=1234 {site_under_test.BINARY} "$@"\n')
        script.chmod(0o755)
        monkeypatch.setattr(site_under_test, "BINARY", script)


@needs_root
def test_a_full_disk_ends_the_run_shows_in_health_and_passes(new_site, model, gate):
    site = new_site()
    (disk := site.root / ".troika").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=True)
    try:
        thread = site.serve().thread()
        run = site.sdk.runs.create(thread, "lead_agent", input=asking(says("x" * 50_000, "!", hold=gate)))
        until(lambda: gate in json.dumps(model.requests))
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
        model.open(gate)
        health = site.http.get("/health")
        assert (health.status_code, health.json()["storage"]) == (503, "the disk is full")
        assert site.http.get("/ok").json() == {"ok": True}
        time.sleep(1)
        (disk / "filler").unlink()
        until(lambda: site.status(run) == "error")
        assert answers(site.sdk.runs.wait(thread, "lead_agent", input=asking(says("Back."))))[-1] == "Back."
        until(lambda: site.http.get("/health").status_code == 200)
    finally:
        site.close()
        subprocess.run(["umount", "-l", disk], check=True)


def test_quiet_clients_are_dropped(new_site):
    site = new_site().serve()
    thread = site.thread()
    site.sdk.runs.wait(thread, "lead_agent", input=asking(says("word " * 2_000, times=700)))
    silent, halfway, idle, stalled = (socket.socket() for _ in range(4))
    stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    for client in (silent, halfway, idle, stalled):
        client.settimeout(29)
        client.connect(("127.0.0.1", site.port))
    halfway.sendall(b"GET /ok HTTP/1.1\r\nhost:")
    idle.sendall(b"GET /ok HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n")
    stalled.sendall(f"GET /api/threads/{thread}/state HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n".encode())
    assert [b"200" in client.makefile("rb").read() for client in (silent, halfway, idle)] == [False, False, True]
    time.sleep(4)
    assert 0 < len(stalled.makefile("rb").read()) < 7_000_000


def test_many_small_values_and_a_large_archive_are_refused_cheaply(new_site):
    site = new_site().serve()
    before = peak_mb(site)
    refused = site.http.post("/api/threads", content='{"metadata":{"a":[' + "[]," * 2_500_000 + "0]}}")
    assert refused.status_code == 413 and "JSON values" in refused.text
    assert site.http.post("/api/threads", json={"metadata": {"a": '\\",' * 5_000}}).is_success
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as skill:
        skill.writestr("SKILL.md", "---\nname: vast\ndescription: Large.\n---\nRead.")
        for number in range(12):
            skill.writestr(f"{number}.txt", bytes(50 << 20))
    thread = site.thread()
    site.http.post(f"/api/threads/{thread}/uploads", files={"files": ("vast.skill", archive.getvalue())})
    path = "/mnt/user-data/uploads/vast.skill"
    assert "over" in site.http.post("/api/skills/install", json={"thread_id": thread, "path": path}).text
    assert peak_mb(site) - before < 70


def test_a_restart_deletes_what_a_killed_upload_left(new_site):
    site = new_site().serve()
    head = f"POST /api/threads/{site.thread()}/uploads HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: 999999\r\n"
    part = '--b\r\ncontent-disposition: form-data; name="files"; filename="half.bin"\r\n\r\n' + "x" * 100_000
    with socket.create_connection(("127.0.0.1", site.port)) as client:
        client.sendall(f"{head}content-type: multipart/form-data; boundary=b\r\n\r\n{part}".encode())
        until(lambda: list(site.root.rglob("half.bin")))
        site.close()
    site.serve()
    assert not list(site.root.rglob("half.bin"))


def test_a_stream_ends_when_its_key_is_revoked(new_site):
    site = new_site()
    key = site.cli("keys", "add", "pilot")
    client = site.serve().http_as(key)
    body = {"input": asking(says("tick ", times=600, pace=0.05)), "stream_mode": "messages-tuple"}
    with client.stream("POST", "/api/runs/stream", json=body) as stream, pytest.raises(httpx.RemoteProtocolError):
        lines = stream.iter_lines()
        next(lines)
        site.cli("keys", "revoke", "pilot")
        list(lines)


def test_locked_folders_stop_no_run_fork_or_delete(new_site, unprivileged):
    site = new_site(sandbox={"provider": "local"})
    key = site.cli("keys", "add", "pilot")
    site.sdk = site.serve().sdk_as(key)
    thread = site.thread()
    locking = "mkdir -p mod/pkg; echo 1 > mod/pkg/f; chmod 0 mod/pkg/f mod/pkg; chmod a-w mod; chmod 0 ."
    site.results(uses("bash", command=locking), thread=thread)
    assert site.results(uses("bash", command="ls"), thread=thread) == ["mod\n"]
    copy = site.sdk.threads.copy(thread)["thread_id"]
    assert (site.files(copy) / "workspace/mod/pkg/f").read_text() == "1\n"
    site.sdk.threads.delete(thread)
    assert not site.files(thread).exists()


def test_a_locked_folder_is_left_out_of_searches_diff_and_undo(new_site, unprivileged, model):
    site = new_site(sandbox={"provider": "local"})
    locking = "echo neap > tide.txt; mkdir vault attic; touch vault/a attic/b; chmod 0 vault; chmod 444 attic"
    searches = [uses("glob", pattern="**/*.txt", path="."), uses("grep", pattern="neap", path=".")]
    site.cli("run", "--thread", "t", plan(uses("bash", command=locking), *searches))
    assert all("tide.txt" in message["content"] for message in model.requests[-1]["messages"][-3::2])
    shown = json.loads(site.cli("diff", "t", "--json"))
    assert [file["path"] for file in shown["files"]] == ["tide.txt"]
    assert [file["path"] for file in shown["left_out"]] == ["attic", "vault"]
    site.cli("undo", "t")
    assert sorted(path.name for path in (site.files("t") / "workspace").iterdir()) == ["attic", "vault"]

    site.cli("run", "--thread", "t", plan(uses("bash", command="touch late; chmod 0 .")))
    output, _ = site.spawn("diff", "t", stderr=subprocess.STDOUT).communicate(timeout=60)
    assert "changes cannot be shown" in output
    site.cli("threads", "delete", "t")


def test_threads_can_be_read_from_a_read_only_folder(new_site, unprivileged):
    site = new_site()
    site.cli("run", "--thread", "kept", "Remember the neap tide")
    subprocess.run(["chmod", "-R", "a-w", site.root / ".troika"], check=True)
    assert "kept" in site.cli("threads", "list") and "neap tide" in site.cli("threads", "show", "kept")
    assert site.spawn("threads", "delete", "kept").wait() != 0
    subprocess.run(["chmod", "-R", "u+w", site.root / ".troika"], check=True)
