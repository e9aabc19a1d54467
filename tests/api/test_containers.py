"""Runs in Docker and Kubernetes sandboxes, and the manifests of deploy/."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from playbook import Playbook, delegates, plan, uses
from site_under_test import BINARY, OUTPUTS, asking, until

pytestmark = pytest.mark.containers
IMAGE = "localhost/troika-test:1"
# tests/services/docker starts a rootless engine for any other user.
IS_ROOT = os.geteuid() == 0
HOSTNAME = uses("bash", command="cat /tmp/born 2>/dev/null || echo $RANDOM$RANDOM | tee /tmp/born")


def docker(*arguments, **options):
    return subprocess.check_output(["docker", "-H", os.environ["TROIKA_TEST_DOCKER_HOST"], *arguments], **options)


def kubectl(*arguments):
    return subprocess.check_output(
        ["kubectl", "--kubeconfig", os.environ["TROIKA_TEST_KUBECONFIG"], *arguments], text=True
    )


class Docker:
    def settings(self, **more):
        return {"provider": "docker", "image": IMAGE, "docker_host": os.environ["TROIKA_TEST_DOCKER_HOST"]} | more

    def running(self, thread):
        return docker("ps", "-q", "--filter", f"label=troika.thread={thread}", text=True).split()

    def remove(self, name):
        docker("rm", "-f", name)


class Kubernetes:
    def settings(self, cluster=None, **more):
        cluster = {"kubeconfig": os.environ["TROIKA_TEST_KUBECONFIG"]} | (cluster or {})
        return {"provider": "kubernetes", "image": IMAGE, "kubernetes": cluster} | more

    def running(self, thread):
        pods = json.loads(kubectl("get", "pods", "--field-selector=status.phase=Running", "-o", "json"))["items"]
        return [pod["metadata"]["name"] for pod in pods if pod["metadata"]["annotations"]["troika.thread"] == thread]

    def remove(self, name):
        kubectl("delete", "pod", name, "--now")


@pytest.fixture(params=[Docker(), Kubernetes()], ids=["docker", "kubernetes"])
def engine(request):
    return request.param


def test_commands_are_unprivileged_and_share_files_with_the_file_tools(new_site, engine):
    site = new_site(sandbox=engine.settings()).serve()
    look = (
        "id -u; grep -E 'CapBnd|NoNewPrivs' /proc/self/status; ls /var/run/secrets; touch /bin/x; ls /mnt/skills/public"
    )
    write, read = (
        uses("write_file", path=f"{OUTPUTS}/a/b.txt", content="one "),
        uses("read_file", path=f"{OUTPUTS}/a/b.txt"),
    )
    seen, _, _, text = site.results(
        uses("bash", command=look), write, uses("bash", command=f"echo two >> {OUTPUTS}/a/b.txt"), read
    )
    assert re.match(rf"{61000 if IS_ROOT else 0}\nCapBnd:\t0+\nNoNewPrivs:\t1\n", seen) and "one two" in text
    assert all(part in seen for part in ("secrets: No such", "Read-only", "code-review"))


def test_a_thread_keeps_its_container_until_it_vanishes_changes_or_is_deleted(new_site, engine, model):
    site = new_site(sandbox=engine.settings()).serve()
    thread = site.thread()
    site.results(thread=thread)
    assert not engine.running(thread)
    first, _ = site.results(HOSTNAME, delegates(HOSTNAME), thread=thread)
    assert first in json.dumps(model.requests[-2]).replace("\\n", "\n") and site.results(HOSTNAME, thread=thread) == [
        first
    ]
    engine.remove(*engine.running(thread))
    [second] = site.results(HOSTNAME, thread=thread)
    site.http.put("/api/skills/code-review", json={"enabled": False}).raise_for_status()
    [third] = site.results(HOSTNAME, thread=thread)
    assert len({int(first), int(second), int(third)}) == 3
    site.sdk.threads.delete(thread)
    assert not engine.running(thread)


def test_an_idle_container_ends_by_itself_but_a_busy_one_does_not(new_site, engine, gate):
    site = new_site(sandbox=engine.settings(idle_timeout=3))
    site.cli("run", "--thread", gate, plan(uses("bash", command="sleep 6; touch survived")))
    assert (site.files(gate) / "workspace/survived").exists()
    until(lambda: not engine.running(gate))


def test_a_server_removes_its_own_leftovers_and_nobody_elses(new_site, engine, gate, tmp_path):
    own, other = new_site(sandbox=engine.settings()), new_site(sandbox=engine.settings())
    other.env["TROIKA_HOME"] = str(tmp_path / "other")
    own.cli("run", "--thread", f"{gate}a", plan(HOSTNAME))
    other.cli("run", "--thread", f"{gate}b", plan(HOSTNAME))
    own.serve()
    until(lambda: not engine.running(f"{gate}a"))
    assert engine.running(f"{gate}b")


@pytest.mark.skipif(not IS_ROOT, reason="without a memory cgroup, this would fill the machine")
def test_running_out_of_memory_or_a_missing_image_is_named(new_site, engine):
    site = new_site(sandbox=engine.settings(memory_mib=48)).serve()
    greedy, after = site.results(uses("bash", command="tail /dev/zero"), uses("bash", command="echo alive"))
    assert "out of memory" in greedy and "alive" in after
    site.write("config.yaml", site.settings | {"sandbox": engine.settings(image="localhost/absent:1")})
    assert "localhost/absent:1" in site.cli("check", status=1)


def test_a_workspace_that_holds_the_settings_shows_no_secret_and_is_left_as_it_was(new_site, model):
    site = new_site(sandbox=Docker().settings())
    site.write(".env", "WORD=swordfish")
    site.write("agents/old/SOUL.md", "You keep the books.")
    script = "cat .env; ls .troika; echo x > config.yaml; mkdir agents/new; echo made > new.txt"
    site.cli("run", "--workspace", ".", plan(uses("bash", command=script)))
    assert (
        "swordfish" not in model.heard() and "troika.db" not in model.heard() and model.heard().count("Read-only") == 2
    )
    assert (site.root / "new.txt").stat().st_uid == os.geteuid() and not (site.root / "agents/new").exists()


def test_docker_has_no_network_and_limits_processes_and_is_what_auto_falls_back_to(new_site, model, tmp_path):
    site = new_site(sandbox=Docker().settings(provider="auto", pids=40))
    site.env["PATH"] = str(tmp_path / "nothing")
    thread = site.serve().thread()
    assert site.results(uses("bash", command="ls /sys/class/net"), thread=thread)[0].split() == ["lo"]
    limits = json.loads(docker("inspect", *Docker().running(thread)))[0]["HostConfig"]
    assert (limits["PidsLimit"], limits["Memory"], limits["NetworkMode"]) == (40, 2 << 30, "none")


def test_a_docker_limit_is_set_or_else_named_in_a_warning(new_site, gate):
    site = new_site(sandbox=Docker().settings(cpus=0.5), web={"enabled": False})
    events = site.cli("run", "--json", "--thread", gate, plan(HOSTNAME))
    report = site.cli("check")
    info = json.loads(docker("info", "--format", "{{json .}}"))
    for setting, field in {"memory_mib": "MemoryLimit", "cpus": "CpuCfsQuota", "pids": "PidsLimit"}.items():
        assert (f"`sandbox.{setting}`" in events) == (f"`sandbox.{setting}`" in report) != info[field], setting
    limits = json.loads(docker("inspect", *Docker().running(gate)))[0]["HostConfig"]
    assert limits["NanoCpus"] == (500_000_000 if info["CpuCfsQuota"] else 0)


def test_an_engine_or_cluster_that_is_down_or_full_is_named(new_site, model, tmp_path):
    closed = tmp_path / "kubeconfig"
    closed.write_text(Path(os.environ["TROIKA_TEST_KUBECONFIG"]).read_text().replace(":18243", ":1"))
    for settings, cause in [
        (Docker().settings(docker_host=f"unix://{tmp_path}/none"), "no Docker engine answers"),
        (Kubernetes().settings({"kubeconfig": str(closed)}), "Connection refused"),
        (Kubernetes().settings({"start_timeout": 3}, memory_mib=100_000_000), "Insufficient memory"),
    ]:
        assert cause in new_site(sandbox=settings).cli("check", status=1)


def libraries_of(*programs):
    listing = subprocess.check_output(["ldd", *programs], text=True)
    return set(re.findall(r"(/\S+) \(0x", listing))


def test_the_data_skills_work_in_an_image_that_has_only_python(new_site, tmp_path_factory):
    """The image stands for python:slim, which would have to be pulled. It is made of this machine's Python and pip."""
    python, skills = Path("/usr/bin/python3").resolve(), Path(__file__).parents[2] / "skills/public"
    standard, image = Path("/usr/lib", python.name), tmp_path_factory.mktemp("image") / "root.tar"
    shared = libraries_of(python, "/usr/bin/apt", *standard.glob("lib-dynload/*.so"))
    shared |= {str(path) for name in ("pthread", "dl", "rt") for path in Path("/lib").glob(f"*/lib{name}.so.?")}
    parts = ["/usr/bin/python3", standard, *Path("/usr/lib/python3/dist-packages").glob("pip*"), *shared]
    docker("export", "-o", image, docker("create", IMAGE, text=True).strip())
    subprocess.run(["tar", "-rhf", image, "--ignore-failed-read", *parts], check=True, capture_output=True)
    docker("import", "-c", "ENV PATH=/usr/bin:/bin", image, "localhost/python:1")

    site = new_site(sandbox=Docker().settings(image="localhost/python:1"))
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    site.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(cache / "troika-tests/wheels")}
    steps = []
    for skill, name in (("chart-visualization", "chart.json"), ("ppt-generation", "deck.json")):
        manual = (skills / skill / "SKILL.md").read_text()
        example, command = (re.search(f"```{kind}\n(.*?)```", manual, re.S)[1] for kind in ("json", "bash"))
        steps += [uses("write_file", path=name, content=example), uses("bash", command=command)]
    assert site.spawn("run", "--out", "made", plan(*steps)).wait(timeout=240) == 0
    assert [(site.root / "made" / name).read_bytes()[:3] for name in ("revenue.png", "review.pptx")] == [
        b"\x89PN",
        b"PK\3",
    ]


def load_server_image(folder):
    """The binary and its libraries, since the Dockerfile's base images would have to be pulled."""
    for source, target in [
        (BINARY, "/bin/troika"),
        *((path, path) for path in [*libraries_of(BINARY), "/etc/ssl/certs/ca-certificates.crt"]),
    ]:
        (folder / target[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / target[1:])
    docker(
        "import",
        "-c",
        "ENV PATH=/bin",
        "-",
        "localhost/troika:1",
        input=subprocess.check_output(["tar", "-C", folder, "-c", "."]),
    )
    docker("save", "-o", folder / "image.tar", "localhost/troika:1")
    node = ["nsenter", "-m", "-t", os.environ["TROIKA_TEST_NODE"]]
    subprocess.run([*node, "ctr", "-n", "k8s.io", "images", "import", folder / "image.tar"], check=True)


def test_the_manifests_give_replicas_that_finish_a_run_in_a_pod(database, tmp_path):
    host, volume, overlay = os.environ["TROIKA_TEST_HOST"], tmp_path / "volume", tmp_path / "overlay"
    model = Playbook(host=host)
    load_server_image(tmp_path / "image")
    volume.mkdir()
    os.chown(volume, 10001, 10001)
    shutil.copytree(Path(__file__).parents[2] / "deploy/kubernetes", overlay / "base")
    disk = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteMany"], "hostPath": {"path": str(volume)}}
    (overlay / "volume.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "troika"}, "spec": disk})
    )
    secrets = [f"DATABASE_URL={database['postgres_url']}", f"SANDBOX_IMAGE={IMAGE}", f"OPENAI_BASE_URL={model.url}"]
    # Without kube-proxy, the cluster's own service address leads nowhere.
    direct = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": "18243"}
    patch = [
        {"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": name, "value": value}}
        for name, value in direct.items()
    ]
    kustomization = {
        "namespace": "troika",
        "resources": ["base", "volume.json"],
        "images": [{"name": "troika", "newName": "localhost/troika", "newTag": "1"}],
        "secretGenerator": [{"name": "troika", "literals": secrets}],
        "patches": [{"target": {"kind": "Deployment"}, "patch": json.dumps(patch)}],
    }
    (overlay / "kustomization.yaml").write_text(json.dumps(kustomization))
    kubectl("apply", "-k", overlay)
    try:
        kubectl("-n", "troika", "rollout", "status", "deployment/troika", "--timeout=90s")
    except subprocess.CalledProcessError:
        pytest.fail(kubectl("-n", "troika", "get", "events") + kubectl("-n", "troika", "logs", "deployment/troika"))

    key = kubectl(
        "-n", "troika", "exec", "deployment/troika", "--", "troika", "-C", "/data", "keys", "add", "alice"
    ).strip()
    addresses = kubectl("-n", "troika", "get", "pods", "-o", "jsonpath={.items[*].status.podIP}").split()
    one, other = (
        httpx.Client(base_url=f"http://{ip}:2026/api", headers={"x-api-key": key}, trust_env=False, timeout=90)
        for ip in addresses
    )
    step = uses("bash", command=f"(id -u; ls /mnt/skills/public/code-review) > {OUTPUTS}/proof.txt")
    values = one.post("/threads/t/runs/wait", json={"input": asking(step), "if_not_exists": "create"}).json()
    assert other.get(f"/threads/t/artifacts{OUTPUTS}/proof.txt").text == "10001\nSKILL.md\n", values
