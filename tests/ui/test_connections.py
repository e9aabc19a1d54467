"""Single sign-on, the login to an MCP server, and the browser entry, each with its real program."""

import getpass
import json
import os
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from issuer import Issuer
from playbook import says, uses
from site_under_test import Site

pytestmark = pytest.mark.mcp

FORM = """<title>Berths</title><label>Vessel <input id="vessel"></label><button>Book</button><p id="state"></p>
<script>
  const show = () => (state.textContent = localStorage.vessel ? `Booked for ${localStorage.vessel}` : "Not booked");
  document.querySelector("button").onclick = () => show((localStorage.vessel = vessel.value));
  show();
</script>"""


def test_a_person_signs_in_through_the_provider_and_makes_a_key(other_screen, site):
    issuer = Issuer(site)
    issuer.knows("bo@port.example")
    site.reconfigure(auth=issuer.settings())
    screen = other_screen(site)
    screen.inspect("sign-on")
    screen.page.get_by_role("link", name="Continue with Staff").click()
    expect(screen.page.locator(".foot").last).to_contain_text("bo@port.example")
    screen.page.goto("/settings/account")
    screen.inspect("account")
    screen.button("Make a key").click()
    expect(screen.page.locator("#key-text")).to_have_value(re.compile("troika_"))
    program = site.http_as(screen.page.locator("#key-text").input_value())
    assert program.get("/api/v1/auth/me").json()["id"] == "bo@port.example"
    screen.page.get_by_role("link", name="I have copied it").click()
    screen.button("Revoke my key").click()
    expect(screen.button("Make a key")).to_be_visible()
    assert program.get("/api/v1/auth/me").status_code == 401


def test_an_admin_logs_in_to_an_mcp_server_and_out(screen, page, site):
    site.write("extensions_config.json", {"mcpServers": {"tides": {"url": f"{Issuer(site).url}/mcp"}}})
    page.goto("/settings/mcp")
    screen.button("Log in tides").click()
    expect(page.locator("#m-tides .badge")).to_have_text("ready")
    screen.button("Log out tides").click()
    expect(screen.button("Log in tides")).to_be_visible()


@pytest.fixture
def berths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("berths")
    (folder / "index.html").write_text(FORM)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def browsing_site(tmp_path, model):
    """A site with the browser switched on. Its `npx` runs the installed package, if that is the pinned version."""
    package = Path(os.environ["TROIKA_TEST_MCP_PACKAGES"], "node_modules/@playwright/mcp")
    version = json.loads((package / "package.json").read_text())["version"]
    site = Site(tmp_path, model)
    site.write("config.yaml", site.settings | {"models": [site.settings["models"][0] | {"supports_vision": True}]})
    site.write(
        "bin/npx", f'#!/bin/sh\n[ $2 = @playwright/mcp@{version} ] && shift 2 && exec node {package}/cli.js "$@"'
    )
    (tmp_path / "bin/npx").chmod(0o755)
    site.env["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    # Playwright names its folder in /tmp after the user, and cannot use another user's.
    site.env["USER"] = getpass.getuser()
    site.write("extensions_config.json", {"mcpServers": {}})
    site.cli("mcp", "enable", "browser")
    yield site.serve()
    site.close()


def test_the_browser_fills_in_a_form_for_one_thread_and_its_screenshot_is_shown(
    browsing_site, other_screen, model, berths
):
    site = browsing_site
    assert "browser can reach it" in site.http.get("/api/models").text
    key = site.cli("keys", "add", "default", "--admin")
    site.http, site.sdk = site.http_as(key), site.sdk_as(key)
    screen = other_screen(site, extra_http_headers={"x-api-key": key})
    visit, read = uses("browser_navigate", url=berths), uses("browser_snapshot")
    fill = uses("browser_type", target="#vessel", text="Skua"), uses("browser_click", target="button")
    screen.ask(visit, *fill, read, uses("browser_take_screenshot"), says("It is booked."))
    expect(screen.page.get_by_text("It is booked.", exact=True)).to_be_visible(timeout=90_000)
    last = next(request for request in reversed(model.requests) if request.get("tools"))
    assert "Booked for Skua" in json.dumps(last)
    assert "data:image/" in json.dumps(last)
    assert "browser_run_code_unsafe" not in json.dumps(last["tools"])
    expect(screen.page.locator(".seen img")).to_have_js_property("naturalWidth", 1280)
    screen.inspect("screenshot")

    assert "Not booked" in site.results(visit, read)[1]
    assert "Booked for Skua" in site.results(visit, read, thread=screen.thread())[1]
    site.results(visit, uses("browser_snapshot", filename="page.txt"))
    assert not list(site.root.glob("page.txt")) + list(site.root.glob(".playwright-mcp"))
