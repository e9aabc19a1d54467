"""Research as assistants, in one call, and at the lead's wish."""

import pytest

from playbook import researches, uses
from site_under_test import answers

QUESTION = {"messages": "Where are the highest tides?"}


@pytest.fixture(autouse=True)
def researcher(model):
    model.aside = researches


def test_a_plan_is_an_interrupt_that_can_be_edited_and_accepted(sdk, thread):
    [first] = sdk.runs.wait(thread, "research_plan", input=QUESTION)["__interrupt__"]
    [second] = sdk.runs.wait(thread, "research_plan", command={"resume": "Add the Moon"})["__interrupt__"]
    assert "Check the causes" in first["value"]["proposal"] and "Check the Moon" in second["value"]["proposal"]
    values = sdk.runs.wait(thread, "research_plan", command={"resume": "approve"})
    assert "Fundy [1]" in answers(values)[-1] and len(values["artifacts"]) == 2


def test_the_tree_takes_its_size_from_the_context(site, thread):
    values = site.sdk.runs.wait(thread, "research_tree", input=QUESTION, context={"breadth": 1, "depth": 1})
    assert "## Sources" in answers(values)[-1]
    too_wide = {"assistant_id": "research_tree", "input": QUESTION, "context": {"breadth": 99}}
    assert site.http.post(f"/api/threads/{thread}/runs", json=too_wide).status_code == 422


@pytest.mark.parametrize("route, key", [("research", "answer"), ("generate-report", "report")])
def test_one_call_gives_the_result_with_its_learnings(site, model, route, key):
    found = site.http.post(f"/api/{route}", json={"query": "Tides?", "breadth": 1, "depth": 1}).json()
    assert found["success"] and "Fundy [1]" in found[key]
    assert (found["learnings"], found["visitedUrls"]) == (["Fundy leads."], [f"{model.url}/tides"])
    refused = site.http.post(f"/api/{route}", json={})
    assert refused.status_code == 400 and "query" in refused.json()["error"]


def test_without_evidence_there_is_no_answer(new_site):
    failed = new_site(web={"enabled": False}).serve().http.post("/api/research", json={"query": "Tides?"})
    assert failed.status_code == 424 and not failed.json()["success"]


def test_the_lead_can_start_research(site):
    [report] = site.results(uses("research", question="Tides?", method="tree"))
    assert "Fundy [1]" in report
