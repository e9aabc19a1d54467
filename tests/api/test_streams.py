"""Stream modes, replay, and watchers that are late, slow or gone."""

import json

import pytest

from playbook import delegates, says, together, uses
from site_under_test import OUTPUTS, answers, asking, until, written

EVERY_MODE = ["values", "messages-tuple", "updates", "custom"]


def read_until(stream, text):
    events = []
    while text not in written(events).values():
        events.append(next(stream))
    return events


def test_every_mode_tells_the_same_story(sdk, thread):
    request = asking(uses("ls", path=OUTPUTS), says("One ", "两 ", "three."))
    events = list(sdk.runs.stream(thread, "lead_agent", input=request, stream_mode=EVERY_MODE))
    assert (events[0].event, events[0].data["thread_id"], events[-1].event) == ("metadata", thread, "end")
    final = sdk.threads.get_state(thread)["values"]
    values = [event.data for event in events if event.event == "values"]
    assert [len(each["messages"]) for each in values] == [1, 2, 3, 4] and values[-1] == final
    assert written(events) == {m["id"]: m["content"] for m in final["messages"] if m["type"] == "ai"}
    chunks = [event.data[0] for event in events if event.event == "messages"]
    assert [chunk["content"] for chunk in chunks[2:5]] == ["One ", "两 ", "three."]
    assert json.loads(chunks[0]["tool_call_chunks"][0]["args"]) == {"path": OUTPUTS}
    updates = [update for event in events if event.event == "updates" for update in event.data.values()]
    assert [message for update in updates for message in update.get("messages", [])] == final["messages"][1:]


def test_subagents_report_as_custom_events(sdk, thread):
    request = asking(together(delegates(says("Found.")), delegates({"refuses": "broken"})))
    modes = {"stream_mode": ["custom", "messages-tuple"], "stream_subgraphs": True}
    events = list(sdk.runs.stream(thread, "lead_agent", input=request, **modes))
    good, bad = sdk.threads.get_state(thread)["values"]["messages"][2:4]

    def news(result):
        return [e.data for e in events if e.event == "custom" and e.data.get("task_id") == result["tool_call_id"]]

    assert [item["type"] for item in news(good)] == ["task_started", "task_running", "task_completed"]
    assert news(good)[-1]["result"] == good["additional_kwargs"]["subagent_result_brief"] == "Found."
    assert news(bad)[-1]["type"] == "task_failed" and bad["additional_kwargs"]["subagent_status"] == "failed"
    assert [event.data[0]["content"] for event in events if event.event.startswith("messages|")] == ["Found."]


def test_a_failed_run_sends_an_error_event(sdk, thread):
    *_, error, end = sdk.runs.stream(thread, "lead_agent", input=asking({"refuses": "out of cheese"}))
    assert (error.event, end.event) == ("error", "end") and "out of cheese" in error.data["message"]


def test_a_retry_takes_back_the_partial_text(sdk, thread):
    events = list(
        sdk.runs.stream(thread, "lead_agent", input=asking(says("Whole.", cut="Half")), stream_mode=EVERY_MODE)
    )
    assert list(written(events).values()) == ["Whole."]
    assert "llm_retry" in [event.data["type"] for event in events if event.event == "custom"]


def test_a_replay_goes_on_exactly_from_any_event(sdk, thread):
    run = sdk.runs.create(thread, "lead_agent", input=asking(delegates(), says("A", "B")), stream_mode=EVERY_MODE)
    sdk.runs.join(thread, run["run_id"])
    sdk.runs.wait(thread, "lead_agent", input=asking())
    whole = list(sdk.runs.join_stream(thread, run["run_id"]))
    assert {event.event for event in whole} == {"metadata", "values", "messages", "updates", "custom", "end"}
    for seen, event in enumerate(whole[:-1], 1):
        rest = sdk.runs.join_stream(thread, run["run_id"], last_event_id=event.id)
        assert [part[:2] for part in rest] == [part[:2] for part in whole[seen:]]


def test_a_reader_that_returns_in_mid_reply_gets_just_the_rest(site, sdk, thread, model, gate):
    request = asking(says("One ", "两 ", "three.", hold=gate))
    stream = sdk.runs.stream(thread, "lead_agent", input=request, stream_mode="messages-tuple")
    early = read_until(stream, "One 两 ")
    stream.close()
    run = early[0].data
    late = sdk.runs.join_stream(thread, run["run_id"])
    next(late)
    model.open(gate)
    assert list(written(late).values()) == ["One 两 three."] and site.status(run) == "success"
    rest = list(sdk.runs.join_stream(thread, run["run_id"], last_event_id=early[-1].id))
    assert [event.data[0]["content"] for event in rest[:-1]] == ["three."]


@pytest.mark.parametrize("joins", [False, True])
def test_a_watcher_can_ask_that_leaving_cancels(site, sdk, thread, gate, joins):
    request = asking(says("x", hold=gate))
    if joins:
        run = sdk.runs.create(thread, "lead_agent", input=request)
        stream = sdk.runs.join_stream(thread, run["run_id"], cancel_on_disconnect=True)
    else:
        stream = sdk.runs.stream(thread, "lead_agent", input=request, on_disconnect="cancel")
    run = next(stream).data
    stream.close()
    until(lambda: site.status(run) == "interrupted")


def test_a_reader_that_stalls_neither_holds_the_run_up_nor_loses_text(site, sdk, thread):
    # More than the socket buffers and the live backlog hold together.
    piece, times = "x" * 4000, 2000
    stream = sdk.runs.stream(thread, "lead_agent", input=asking(says(piece, times=times)), stream_mode="messages-tuple")
    run = next(stream).data
    until(lambda: site.status(run) == "success", seconds=90)
    events = list(stream)
    assert len(events) < times and list(written(events).values()) == [piece * times]


def test_a_run_of_the_command_line_can_be_watched_and_queued_behind(site, sdk, thread, model, gate):
    process = site.spawn("run", "--thread", thread, asking(says("Local.", hold=gate))["messages"][0]["content"])
    until(lambda: model.requests)
    [local] = sdk.runs.list(thread)
    assert site.http.post(f"/api/threads/{thread}/runs", json={"input": asking()}).status_code == 409
    queued = sdk.runs.create(thread, "lead_agent", input=asking(says("Served.")), multitask_strategy="enqueue")
    stream = sdk.runs.join_stream(thread, local["run_id"])
    next(stream)
    model.open(gate)
    assert answers(list(stream)[-2].data) == ["Local."] and process.wait(30) == 0
    assert answers(sdk.runs.join(thread, queued["run_id"])) == ["Local.", "Served."]
