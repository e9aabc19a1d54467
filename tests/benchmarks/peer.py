"""One task through deepagents and its SQLite checkpointer: `peer.py MODEL_URL FOLDER TASK`. Prints JSON."""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import SecretStr


def main(url: str, folder: Path, task: str) -> None:
    # The window is so large that it never summarises.
    model = ChatOpenAI(
        model="scripted", base_url=url, api_key=SecretStr("none"), streaming=True, profile={"max_input_tokens": 10**8}
    )
    database = Path(tempfile.mkdtemp(dir=folder), "peer.db")
    with SqliteSaver.from_conn_string(str(database)) as saver:
        agent = create_deep_agent(model, backend=FilesystemBackend(folder, virtual_mode=True), checkpointer=saver)
        idle = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        ready, began = time.time(), time.process_time()
        state = agent.invoke(
            {"messages": [{"role": "user", "content": task}]},
            {"configurable": {"thread_id": "t"}, "recursion_limit": 10**6},
        )
        cpu = time.process_time() - began
    answer = state["messages"][-1].content
    print(json.dumps({"answer": answer, "cpu": cpu, "stored": database.stat().st_size, "ready": ready, "idle": idle}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
