"""MCP tools in runs, and their commands and routes."""

import json
import sys
from pathlib import Path

from playbook import delegates, says, uses
from site_under_test import asking, until

SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
COUNT = uses("tally_count")
WRITTEN = """{
  // Ours.
  "x-note": 1.50,
  "mcpServers": {
    "wiki": {"url": "https://wiki.example/mcp?key=k1", "disabled": true, "headers": {"A": "Bearer $WIKI", "B": "b2"}},
  }
}
"""


def test_state_lasts_in_a_thread_across_reloads_and_leaks_to_no_other(new_site):
    site = new_site()
    site.write("extensions_config.json", {"mcpServers": {"tally": SERVER, "absent": {"command": "no-such-program"}}})
    thread = site.serve().thread()
    [first] = site.results(COUNT, thread=thread)
    site.http.put("/api/skills/code-review", json={"enabled": False}).raise_for_status()
    _, third = site.results(delegates(COUNT), COUNT, thread=thread)
    assert third.split()[1:] == ["3", first.split()[2]] and site.results(COUNT)[0].split()[1] == "1"
    states = {server["name"]: server["state"] for server in site.http.get("/api/mcp/servers").json()["servers"]}
    assert states == {"tally": "ready", "absent": "failed"}
    assert "tally_count" in site.cli("mcp", "list") and "no-such-program" in site.cli("check", status=1)


def test_a_role_that_lists_groups_gets_a_server_only_by_naming_it(new_site):
    site = new_site()
    site.write("extensions_config.json", {"mcp_servers": [SERVER | {"name": "tally"}]})
    for name, groups, expected in (("narrow", "[bash]", "Error"), ("wide", "[mcp:tally]", "count 1")):
        site.write(f"agents/{name}/config.yaml", f"tool_groups: {groups}")
        assert expected in site.serve().results(COUNT, role=name)[0]
        site.close()


def test_a_server_switched_off_in_mid_run_stays_listed_and_is_refused(new_site, model, gate):
    site = new_site()
    site.write("extensions_config.json", {"mcpServers": {"tally": SERVER}})
    process = site.spawn("run", asking(COUNT, says("Again.", hold=gate) | COUNT)["messages"][0]["content"])
    until(lambda: len(model.requests) == 2)
    server = Path("/proc", model.heard().split()[-1])
    site.cli("mcp", "disable", "tally")
    until(lambda: not server.exists())
    model.open(gate)
    assert process.wait(30) == 0 and "switched off" in model.heard() and "tally_count" in model.tools()


def test_hundreds_of_tools_are_found_by_search(new_site, model):
    site = new_site()
    site.write(
        "extensions_config.json", {"mcpServers": {"tally": SERVER, "big": SERVER | {"args": [*SERVER["args"], "400"]}}}
    )
    found, called = site.serve().results(uses("tool_search", query="station s317"), uses("big_gauge_317"))
    assert "big_gauge_317" in found.splitlines()[1] and called.startswith("gauge_317 1")
    first = json.dumps(model.requests[0])
    assert len(first) < 12_000 and "tally_count" in first and "big (401)" in first and "big_gauge_317" in model.tools()


def test_a_switch_changes_one_word_of_the_file(new_site):
    site = new_site()
    site.write("kept.json", WRITTEN)
    (site.root / "extensions_config.json").symlink_to("kept.json")
    site.cli("mcp", "enable", "wiki")
    assert (site.root / "kept.json").read_text() == WRITTEN.replace("true", "false")
    site.cli("skills", "disable", "code-review")
    assert "// Ours." in (site.root / "kept.json").read_text() and "disabled" in site.cli("skills", "list")
    for kind in ("mcp", "skills"):
        site.cli(kind, "enable", "nothing", status=2)


def test_secrets_are_masked_and_a_mask_is_never_written_back(new_site):
    site = new_site()
    site.write("extensions_config.json", WRITTEN)
    config = site.serve().http.get("/api/mcp/config").json()
    wiki = config["mcp_servers"]["wiki"]
    assert (wiki["url"], wiki["headers"]) == ("https://wiki.example/mcp?***", {"A": "Bearer $WIKI", "B": "***"})
    wiki["description"] = "Our wiki"
    site.http.put("/api/mcp/config", json=config).raise_for_status()
    saved = (site.root / "extensions_config.json").read_text()
    assert all(part in saved for part in ("Our wiki", "key=k1", '"b2"', "$WIKI", "// Ours.")) and "***" not in saved
    for refused in (wiki, {"command": "sh"}, {"type": "http"}, 7):
        assert site.http.put("/api/mcp/config", json={"mcp_servers": {"other": refused}}).status_code == 422
    assert site.http.patch("/api/mcp/config", json={"server_name": "other", "enabled": True}).status_code == 404
    assert (site.root / "extensions_config.json").read_text() == saved


def test_a_short_secret_within_an_argument_is_masked_and_kept(new_site):
    site, arguments = new_site(), ["--token=abc1", "Authorization: Bearer abc2", "GITHUB_TOKEN=abc3", "--key=$KEPT"]
    site.write("extensions_config.json", {"mcpServers": {"a": {"command": "a", "args": arguments, "enabled": False}}})
    shown = site.serve().http.get("/api/mcp/config")
    assert "abc" not in shown.text and "$KEPT" in shown.text
    assert site.http.put("/api/mcp/config", json=shown.json()).status_code == 200
    assert all(argument in (site.root / "extensions_config.json").read_text() for argument in arguments)
