description: Turns data files into checked figures, with a script that reproduces them.
tool_groups: ["file:read", "file:write", bash, web, mcp]
