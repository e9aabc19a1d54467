"""Models, roles, memory, uploads, artifacts and token usage."""

import hashlib
import os

import pytest

from playbook import delegates
from site_under_test import MODEL_KEY, asking


def upload(site, thread, *files):
    return site.http.post(f"/api/threads/{thread}/uploads", files=[("files", file) for file in files])


@pytest.fixture
def outputs(site, thread):
    folder = site.files(thread) / "outputs"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def artifacts(thread):
    return f"/api/threads/{thread}/artifacts/mnt/user-data/outputs"


def test_models_are_listed_without_their_keys(site):
    listed = site.http.get("/api/models")
    assert [model["name"] for model in listed.json()["models"]] == ["first", "second"] and MODEL_KEY not in listed.text
    assert site.http.get("/api/models/second").json() == listed.json()["models"][1]


def test_a_role_is_written_as_a_folder_and_works_at_once(site, sdk, model):
    role = {"name": "Auditor", "description": 'Says "no": #1', "soul": "Trust ledgers.", "tool_groups": ["file:read"]}
    assert site.http.get("/api/agents/check?name=Auditor").json() == {"available": True, "name": "auditor"}
    assert site.http.post("/api/agents", json=role).status_code == 201
    assert site.http.post("/api/agents", json=role).status_code == 409
    assert (site.root / "agents/auditor/SOUL.md").read_text() == "Trust ledgers.\n"

    changed = site.http.put("/api/agents/auditor", json={"model": "second"}).json()
    assert changed == site.http.get("/api/agents/auditor").json() == changed | role | {"name": "auditor"}
    sdk.runs.wait(None, "auditor", input=asking())
    assert model.requests[0]["model"] == "second" and "Trust ledgers." in model.heard()
    assert "write_file" not in [tool["function"]["name"] for tool in model.requests[0]["tools"]]

    assert site.http.delete("/api/agents/auditor").status_code == 204
    assert site.http.get("/api/agents/auditor").status_code == 404 and not (site.root / "agents/auditor").exists()


def test_a_bundled_role_is_changed_by_a_copy_that_keeps_the_rest(site):
    bundled = site.http.get("/api/agents").json()["agents"][0]
    url = f"/api/agents/{bundled['name']}"
    assert site.http.delete(url).status_code == 409
    assert site.http.put(url, json={"model": "second"}).json() == bundled | {"model": "second", "origin": "project"}
    assert site.http.delete(url).status_code == 204 and site.http.get(url).json() == bundled


@pytest.mark.parametrize(
    "fault", [{"tool_groups": ["file:raed"]}, {"tool_group": []}, {"name": "../up"}, {"model": "$MODEL_KEY"}]
)
def test_a_faulty_role_is_refused_and_leaves_nothing(site, fault):
    assert site.http.post("/api/agents", json={"name": "faulty"} | fault).status_code == 422
    assert not (site.root / "agents/faulty").exists()


def test_memory_is_edited_exported_and_imported(site):
    [fact] = site.http.post("/api/memory/facts", json={"content": "Likes teal", "confidence": 0.9}).json()["facts"]
    url = f"/api/memory/facts/{fact['id']}"
    [fact] = site.http.patch(url, json={"content": "Likes red"}).json()["facts"]
    assert (fact["content"], fact["confidence"]) == ("Likes red", 0.9)
    exported = site.http.get("/api/memory/export").json()
    assert site.http.get("/api/memory/status").json()["data"] == site.http.post("/api/memory/reload").json() == exported
    assert site.http.delete("/api/memory").json()["facts"] == [] and site.http.delete(url).status_code == 404
    [fact] = site.http.post("/api/memory/import", json=exported).json()["facts"]
    assert site.http.delete(f"/api/memory/facts/{fact['id']}").json()["facts"] == []


def test_token_usage_is_split_by_caller(site, sdk, thread):
    sdk.runs.wait(thread, "lead_agent", input=asking(delegates()))
    usage = site.http.get(f"/api/threads/{thread}/token-usage").json()
    assert usage["by_caller"] == {"lead_agent": 220, "subagent": 110, "middleware": 0}
    assert usage["by_model"] == {"first": {"tokens": 330, "runs": 1}} and usage["total_input_tokens"] == 300


def test_uploads_with_awkward_names_come_back_and_reach_the_next_run(site, sdk, thread, model):
    names = ["a b#1%.txt", "预算.md", "a.md", "a.md"]
    files = upload(site, thread, *((name, f"body {n}") for n, name in enumerate(names))).json()["files"]
    assert [site.http.get(file["artifact_url"]).text for file in files] == [f"body {n}" for n in range(4)]
    first = sdk.runs.wait(thread, "lead_agent", input=asking())["messages"][0]
    assert len(first["additional_kwargs"]["files"]) == 4 and all(file["path"] in model.heard() for file in files)
    assert sdk.runs.wait(thread, "lead_agent", input=asking())["messages"][2]["additional_kwargs"] == {}
    assert site.http.delete(f"/api/threads/{thread}/uploads/a.md").status_code == 200
    assert site.http.get(f"/api/threads/{thread}/uploads/list").json()["count"] == 3


def test_a_refused_upload_changes_nothing(new_site):
    limits = {"max_files": 3, "max_file_size": 100, "max_total_size": 150}
    site = new_site(uploads=limits).serve()
    thread, new = site.thread(), ("kept", "new")
    assert site.http.get(f"/api/threads/{thread}/uploads/limits").json() == limits
    upload(site, thread, ("kept", "old"))
    for status, files in [
        (413, [("kept", "x" * 101)]),
        (413, [new, ("a", "x" * 80), ("b", "x" * 80)]),
        (413, [new, ("a", ""), ("b", ""), ("c", "")]),
        (413, [new, ("a", "x" * 3_000_000)]),
        (400, [new, ("../outputs/a", "x")]),
    ]:
        assert upload(site, thread, *files).status_code == status
        assert [path.read_text() for path in site.files(thread).rglob("*") if path.is_file()] == ["old"]


def test_an_upload_may_be_larger_than_a_json_body_and_never_writes_through_a_link(site, thread, tmp_path):
    (tmp_path / "outside").write_text("outside")
    (site.files(thread) / "uploads").mkdir(parents=True)
    (site.files(thread) / "uploads/link").symlink_to(tmp_path / "outside")
    assert upload(site, thread, ("link", b"x" * 9_000_000)).json()["files"][0]["size"] == 9_000_000
    assert (tmp_path / "outside").read_text() == "outside"


@pytest.mark.parametrize("name", ["a.html", "a.HTM", "a.svg", "a.xhtml", "a.xml"])
def test_markup_never_runs_as_the_application(site, outputs, artifacts, name):
    (outputs / name).write_text("<p>Hello</p>")
    headers = site.http.get(f"{artifacts}/{name}").headers
    assert headers["content-disposition"].startswith("attachment") and headers["x-content-type-options"] == "nosniff"
    assert headers["content-security-policy"].startswith("sandbox;")


@pytest.mark.parametrize(
    "path",
    ["link", "up/config.yaml", "pipe", "", "%2e%2e/%2e%2e/%2e%2e/%2e%2e/%2e%2e/config.yaml", "a%00b", "x" * 5000],
)
def test_no_artifact_lies_outside_the_thread(site, outputs, artifacts, path):
    (outputs / "link").symlink_to(site.root / "config.yaml")
    (outputs / "up").symlink_to("../../../../..")
    os.mkfifo(outputs / "pipe")
    refused = site.http.get(f"{artifacts}/{path}")
    assert refused.status_code in (400, 403, 404) and refused.json()["detail"]


def test_an_output_is_replaced_only_if_it_is_as_it_was_read(site, outputs, artifacts):
    (outputs / "a.md").write_text("old")
    assert site.http.get(f"{artifacts}/a.md").headers["content-disposition"].startswith("inline")
    change = {"content": "new", "expected_sha256": hashlib.sha256(b"old").hexdigest()}
    assert site.http.put(f"{artifacts}/a.md", json=change).json()["sha256"] == hashlib.sha256(b"new").hexdigest()
    assert site.http.put(f"{artifacts}/a.md", json=change | {"content": "stale"}).status_code == 412
    assert [path.read_text() for path in outputs.iterdir()] == ["new"]


def test_changing_a_role_leaves_its_other_lines_as_they_are(new_site):
    site, rest = new_site(), "# Mine.\nmodel: ${CHOICE}\n"
    site.write(".env", "CHOICE=second")
    site.write("agents/r/config.yaml", f"tool_groups:\n  - bash\n  - web\n{rest}")
    changes = {"description": "New", "tool_groups": ["bash"], "model": "second"}
    assert site.serve().http.put("/api/agents/r", json=changes).status_code == 200
    assert (site.root / "agents/r/config.yaml").read_text() == f'tool_groups: ["bash"]\n{rest}description: "New"\n'


@pytest.mark.parametrize("name", ["list", "limits"])
def test_an_upload_named_like_a_route_can_be_deleted(site, thread, name):
    upload(site, thread, (name, "x"))
    assert site.http.delete(f"/api/threads/{thread}/uploads/{name}").status_code == 200
    assert site.http.get(f"/api/threads/{thread}/uploads/list").json()["files"] == []


def test_a_hidden_message_comes_back_marked(site, thread):
    message = {"role": "user", "content": "Hello", "additional_kwargs": {"hide_from_ui": True}}
    values = site.sdk.runs.wait(thread, "lead_agent", input={"messages": [message]})
    assert values["messages"][0]["additional_kwargs"] == {"hide_from_ui": True}
