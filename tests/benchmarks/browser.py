"""The web UI in Chromium."""

import shutil
from pathlib import Path
from statistics import median

from playwright.async_api import async_playwright

from model import ANSWER, Model
from product import USUAL_WINDOW, Project, timed

OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
WATCH_FRAMES = """window.gaps = []; let last = performance.now();
    requestAnimationFrame(function tick(now) { gaps.push(now - last); last = now; requestAnimationFrame(tick); })"""


async def long_thread(scratch: Path, model: Model) -> None:
    project = Project(scratch, model, USUAL_WINDOW)
    text = "A **point** about `code`, with a list:\n\n- one\n- two"
    earlier = [{"role": ["user", "assistant"][number % 2], "content": text} for number in range(1_998)]
    request = {"input": {"messages": [*earlier, {"role": "user", "content": "Go."}]}, "if_not_exists": "create"}
    async with project.serving(), async_playwright() as playwright:
        await project.call("POST", "/api/threads/t/runs/wait", request)
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = await browser.new_page()

        async def open_thread() -> None:
            await page.goto(f"http://127.0.0.1:{project.port}/t/t")
            await page.get_by_text(ANSWER).wait_for()

        openings = [await timed(open_thread()) * 1000 for _ in range(11)]
        await page.evaluate(WATCH_FRAMES)
        await project.wait_for_run("PLAN read 100 0.05", "t")
        gaps = sorted(await page.evaluate("gaps"))
    print(f"2000 messages open in {median(openings):.0f} ms, {openings[0]:.0f} ms the first time; ", end="")
    print(f"as 100 steps arrive, a frame takes {median(gaps):.0f} ms, {gaps[-1]:.0f} ms at worst")
