"""Restarts, hand-over and admission."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from playbook import plan, says, uses
from site_under_test import OUTPUTS, answers, asking, until, written

APPEND = uses("write_file", path=f"{OUTPUTS}/ledger", content="once\n", append=True)


def test_running_and_queued_runs_outlive_a_kill_and_streams_carry_on(new_site, model, gate):
    site = new_site().serve()
    thread, request = site.thread(), asking(APPEND, says("Half", " and whole.", hold=gate))
    stream = site.sdk.runs.stream(thread, "lead_agent", input=request, stream_mode="messages-tuple")
    events = []
    while "Half" not in written(events).values():
        events.append(next(stream))
    queued = site.sdk.runs.create(thread, "lead_agent", input=asking(says("Next.")), multitask_strategy="enqueue")
    site.server.kill()
    site.server.wait()
    model.open(gate)
    site.serve()
    assert answers(site.sdk.runs.join(thread, queued["run_id"])) == ["Half and whole.", "Next."]
    assert list(written([*events, *stream]).values()) == ["", "Half and whole."]
    assert (site.files(thread) / "outputs/ledger").read_text() == "once\n"
    assert [run["status"] for run in site.sdk.runs.list(thread)] == ["success", "success"]


@pytest.mark.filterwarnings("ignore:Request failed")
def test_sigterm_lets_the_step_finish_and_the_next_server_ends_the_run(new_site, model):
    site = new_site().serve()
    thread, request = site.thread(), asking(APPEND | {"delay": 1}, says("Carried on."))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(site.sdk.runs.wait, thread, "lead_agent", input=request, on_disconnect="cancel")
        until(lambda: model.requests)
        site.server.terminate()
        assert site.server.wait(15) == 0 and len(model.requests) == 1
        site.serve()
        assert answers(waiting.result(30)) == ["Carried on."] and len(model.requests) == 2
    assert (site.files(thread) / "outputs/ledger").read_text() == "once\n"


def test_sigterm_does_not_wait_for_a_stalled_step(new_site, model, gate):
    site = new_site().serve()
    run = site.sdk.runs.create(None, "lead_agent", input=asking(says("Late.", hold=gate)))
    until(lambda: model.requests)
    site.server.terminate()
    assert site.server.wait(15) == 0
    model.open(gate)
    assert answers(site.serve().sdk.runs.join(run["thread_id"], run["run_id"])) == ["Late."]


def test_a_killed_run_of_the_command_line_is_left_until_it_is_asked_for(new_site, model, gate):
    site = new_site()
    process = site.spawn("run", "--thread", "local", plan(says("Resumed.", hold=gate)))
    until(lambda: model.requests)
    process.kill()
    process.wait()
    model.open(gate)
    site.serve()
    time.sleep(0.5)
    assert [run["status"] for run in site.sdk.runs.list("local")] == ["interrupted"] and len(model.requests) == 1
    assert answers(site.sdk.runs.wait("local", "lead_agent")) == ["Resumed."]


def test_runs_beyond_the_cap_queue_and_then_get_429(new_site, model, gate):
    site = new_site(server={"max_runs": 2, "max_queued_runs": 1}).serve()
    posts = [site.http.post("/api/runs", json={"input": asking(says("x", hold=gate))}) for _ in range(4)]
    assert [post.status_code for post in posts] == [200, 200, 200, 429] and int(posts[3].headers["retry-after"]) > 0
    runs = [post.json() for post in posts[:3]]
    until(lambda: [site.status(run) for run in runs] == ["running", "running", "pending"])
    assert site.sdk.threads.count() == 3
    model.open(gate)
    until(lambda: all(site.status(run) == "success" for run in runs))
    assert site.http.post("/api/runs", json={"input": asking()}).status_code == 200


def test_of_many_runs_sent_to_one_thread_at_once_one_is_admitted(site, thread, model, gate):
    def post(_):
        return site.http.post(f"/api/threads/{thread}/runs", json={"input": asking(says("x", hold=gate))}).status_code

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(post, range(12))) == [200] + [409] * 11
    model.open(gate)


def test_a_port_that_is_taken_is_an_error(site):
    site.cli("serve", "--port", str(site.port), status=1)
