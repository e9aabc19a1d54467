"""A stdio MCP server. `count` keeps state, and an argument asks for that many more tools."""

import json
import os
import sys

EXTRA = [
    {"name": f"gauge_{number}", "description": f"Reads the gauge at station s{number}. " + "It is precise. " * 10}
    for number in range(int(sys.argv[1]) if sys.argv[1:] else 0)
]
TOOLS = [tool | {"inputSchema": {"type": "object"}} for tool in [{"name": "count"}, *EXTRA]]

calls = 0
for line in sys.stdin:
    request = json.loads(line)
    if request.get("method") == "initialize":
        about = {"name": "test", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    elif request.get("method") == "tools/list":
        result = {"tools": TOOLS}
    elif request.get("method") == "tools/call":
        calls += 1
        result = {"content": [{"type": "text", "text": f"{request['params']['name']} {calls} {os.getpid()}"}]}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
