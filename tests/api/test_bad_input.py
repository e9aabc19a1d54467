"""Whatever is sent, the answer is a 4xx with `detail`, never a 5xx."""

import http.client
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from site_under_test import asking

BODIES = {
    "cut short": (b'{"input": ', 422),
    "not UTF-8": (b'{"assistant_id": "\xff"}', 422),
    "not an object": (b"[]", 422),
    "nested": (b'{"metadata": ' + b'{"a": ' * 100 + b"1" + b"}" * 101, 422),
    "endlessly nested": (b"[" * 200_000, 422),
    "oversized": (json.dumps({"input": {"messages": "x" * 9_000_000}}).encode(), 413),
    "much metadata": (json.dumps({"input": asking(), "metadata": {"a": "x" * 70_000}}).encode(), 413),
    "a workspace": (json.dumps({"input": asking(), "workspace": "."}).encode(), 422),
    "no steps": (json.dumps({"input": asking(), "config": {"recursion_limit": 0}}).encode(), 422),
    "empty message": (b'{"input": {"messages": [{"role": "user", "content": " "}]}}', 422),
    "unknown role": (b'{"input": {"messages": [{"role": "wizard", "content": "x"}]}}', 422),
    "unknown checkpoint": (json.dumps({"input": asking(), "checkpoint_id": "77"}).encode(), 404),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_bad_run_is_refused_and_not_stored(site, thread, name):
    body, status = BODIES[name]
    refused = site.http.post(f"/api/threads/{thread}/runs", content=body)
    assert refused.status_code == status and refused.json()["detail"]
    assert site.sdk.runs.list(thread) == []


@pytest.mark.parametrize("path", ["/api/threads/%ff", "/api/threads/a%00", "/api/threads/..%2f..", "/api/nothing"])
def test_an_unknown_id_or_route_is_refused(site, path):
    refused = site.http.get(path)
    assert refused.status_code in (400, 404) and refused.json()["detail"]


def test_generated_requests_cause_no_server_error(new_site, tmp_path_factory):
    site, folder = new_site().serve(), tmp_path_factory.mktemp("schemathesis")
    thread = site.thread()
    site.sdk.runs.wait(thread, "lead_agent", input=asking())
    # With ids that exist, requests get past the look-up. The thread is deleted in a pass of its own.
    known = {"thread_id": thread, "run_id": site.sdk.runs.list(thread)[0]["run_id"], "assistant_id": "lead_agent"}
    settings = "[parameters]\n" + "".join(f'"path.{name}" = "{value}"\n' for name, value in known.items())
    (folder / "schemathesis.toml").write_text(settings)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.url}/openapi.json", "--no-color"]
    command += "--checks not_a_server_error --seed 4 --max-examples 12 --phases examples,fuzzing --warnings off".split()
    command += "--generation-database none --suppress-health-check all --max-redirects 0".split()
    for choice in ("--exclude-operation-id", "--include-operation-id"):
        done = subprocess.run([*command, choice, "delete_thread"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert site.http.get(f"/api/threads/{thread}").status_code == 404


def test_a_refusal_leaves_the_connection_usable_or_says_that_it_closes(site):
    for sent in (100_000, 1):
        connection = http.client.HTTPConnection("127.0.0.1", site.port, timeout=30)
        connection.request("POST", "/api/threads/absent/uploads", headers={"content-length": "100000"})
        time.sleep(0.02)
        connection.send(b"x" * sent)
        refusal = connection.getresponse()
        assert refusal.status == 404 and "detail" in json.load(refusal)
        assert refusal.will_close or sent > 1
        connection.request("GET", "/health")
        assert connection.getresponse().status == 200
        connection.close()
