"""Runs the tests of the JavaScript SDK, which `tests/api/run` has put beside its packages."""

import os
import subprocess


def test_the_javascript_sdk(site):
    env = os.environ | {"TROIKA_URL": f"{site.url}/api/langgraph"}
    command = ["node", "--test", "sdk.test.mjs"]
    done = subprocess.run(command, cwd=env["TROIKA_JS_DIR"], env=env, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stdout + done.stderr
