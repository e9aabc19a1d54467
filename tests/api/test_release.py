"""What a release promises to keep, and what it is made of. TROIKA_UPDATE_SNAPSHOTS=1 writes the snapshots anew."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema_rs
import pytest
import yaml

import site_under_test
from playbook import plan, uses

ROOT = Path(__file__).parents[2]
SCHEMAS = {
    "config": (
        ["config.yaml", "deploy/kubernetes/config.yaml", "harness/config/tests/settings/deerflow.yaml"],
        [{"sandbox": {"netwrok": True}}, {"models": [{"provider": "opnai"}]}],
    ),
    "role": (
        ["agents/coder/config.yaml", "agents/analyst/config.yaml"],
        [{"skils": []}, {"approvals": {"bash": "maybe"}}],
    ),
    "extensions": (
        ["extensions_config.json"],
        [{"mcpServers": {"a": {"args": "-y"}}}, {"skills": {"a": {"enabled": "nope"}}}],
    ),
}
LICENCES = {
    "MIT",
    "MIT-0",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "ISC",
    "Zlib",
    "BSL-1.0",
    "CC0-1.0",
    "Unlicense",
    "Unicode-3.0",
    "MPL-2.0",
    "CDLA-Permissive-2.0",
}


def check_snapshot(path, text):
    if os.environ.get("TROIKA_UPDATE_SNAPSHOTS"):
        (ROOT / path).parent.mkdir(exist_ok=True)
        (ROOT / path).write_text(text + "\n")
    assert (ROOT / path).read_text() == text + "\n", f"{path} differs: add to a released interface, never take from it"


def test_the_command_line_is_as_recorded(site):
    def lines(*command):
        text = site.cli(*command, "--help")
        flags = re.findall(
            r"^ +((?:-\w, )?--?\w[\w-]*(?: <\w+>)?|[<\[][A-Z_]+[>\]])", text.partition("Usage:")[2], re.M
        )
        yield " ".join(["troika", *command]) + ": " + "; ".join(flags)
        for name in re.findall(r"^  (?!help)([a-z][\w-]*)", text.partition("Commands:")[2].partition("\n\n")[0], re.M):
            yield from lines(*command, name)

    check_snapshot("tests/snapshots/cli.txt", "\n".join(lines()))


def test_the_openapi_document_is_as_recorded(site):
    document = site.http.get("/openapi.json").json()
    # A line for each operation and schema, so that a change shows as just that.
    entries = {
        f"{method.upper()} {path}": one for path, item in document["paths"].items() for method, one in item.items()
    }
    entries |= document["components"]["schemas"]
    check_snapshot(
        "tests/snapshots/openapi.txt", "\n".join(f"{name} {json.dumps(one)}" for name, one in sorted(entries.items()))
    )


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_takes_real_files_and_finds_slips(site, name):
    schema, (files, slips) = json.loads(site.cli("schema", name)), SCHEMAS[name]
    for file in files:
        jsonschema_rs.validate(schema, yaml.safe_load((ROOT / file).read_text()))
    assert not any(jsonschema_rs.is_valid(schema, slip) for slip in slips)
    check_snapshot(f"docs/schemas/{name}.json", json.dumps(schema, separators=(",", ":")))


@pytest.mark.parametrize("release", sorted((ROOT / "tests/snapshots").glob("data-*")), ids=lambda path: path.name)
def test_the_data_of_a_release_opens_whole_and_goes_on(new_site, model, release):
    site, expected = new_site(), json.loads((release / "expected.json").read_text())
    (site.root / ".troika").mkdir()
    shutil.copy(release / "troika.db", site.root / ".troika")
    for command, output in expected.items():
        assert json.loads(site.cli(*command.split(), "--json")) == output, command
    assert site.cli("resume", "waiting", "--answer", "Dover") == "Done." and "answered: Dover" in model.heard()
    assert site.cli("run", "--thread", "fork", plan(uses("recall", query="预算"))) == "Done."
    assert "三百万" in model.requests[-1]["messages"][-1]["content"]


def test_the_archive_runs_a_bundled_role_and_skill_and_serves_the_ui(new_site, model, tmp_path_factory, monkeypatch):
    folder, env = (
        tmp_path_factory.mktemp("unpacked"),
        os.environ | {"TROIKA_BIN": str(site_under_test.BINARY), "GZIP": "-1"},
    )
    archive = ROOT / subprocess.check_output([ROOT / "deploy/release"], env=env, text=True).strip()
    subprocess.run(["tar", "-xzf", archive, "-C", folder], check=True)
    archive.unlink()
    subprocess.run(["bash", "-n", *folder.glob("*/completions/troika.bash")], check=True)
    monkeypatch.setattr(site_under_test, "BINARY", next(folder.glob("*/troika")))
    site = new_site()
    assert site.cli("run", "--agent", "writer", "/report-writing Hello") == "Done." and "# Reports" in model.heard()
    assert 'aria-label="Message"' in site.serve().http.get("/").text


@pytest.fixture(scope="module")
def packages():
    host = re.search(r"host: (\S+)", subprocess.check_output(["rustc", "-vV"], text=True))[1]
    command = ["cargo", "metadata", "--locked", "--offline", "--format-version=1", f"--filter-platform={host}"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]


def is_allowed(expression):
    """Whether an SPDX expression can be met with `LICENCES` alone."""
    while inner := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(inner[0], "MIT" if is_allowed(inner[1]) else "other")
    choices = re.split(r" OR |/", expression)
    return any(all(part.split(" WITH ")[0].strip() in LICENCES for part in choice.split(" AND ")) for choice in choices)


def test_every_dependency_has_a_licence_that_allows_an_mit_release(packages):
    assert not is_allowed("(MIT OR Apache-2.0) AND GPL-3.0") and len(packages) > 100
    assert [(one["name"], one["license"]) for one in packages if not is_allowed(one["license"] or "")] == []


def test_there_is_one_program_so_that_cargo_install_needs_no_package_name(packages):
    targets = [target for one in packages if one["source"] is None for target in one["targets"]]
    assert [target["name"] for target in targets if "bin" in target["kind"]] == ["troika"]


def test_no_dependency_is_unused(packages):
    unused, declared = [], set()
    for package in (one for one in packages if one["source"] is None):
        folder = Path(package["manifest_path"]).parent
        folders = [ROOT / "harness/cli", ROOT / "tests/end_to_end"] if folder == ROOT else [folder]
        code = "".join(file.read_text() for folder in folders for file in folder.rglob("*.rs"))
        code += (ROOT / "tests/fuzz/mutate.rs").read_text() if "fuzz/mutate.rs" in code else ""
        names = {one["rename"] or one["name"] for one in package["dependencies"]}
        unused += [
            (package["name"], name) for name in names if not re.search(rf"\b{name.replace('-', '_')}(::| as )", code)
        ]
        declared |= names
    shared = re.findall(
        r"^([\w-]+) = ", (ROOT / "Cargo.toml").read_text().split("[workspace.dependencies]")[1].split("\n[")[0], re.M
    )
    assert unused + sorted(set(shared) - declared) == []
