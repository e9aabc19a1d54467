description: Makes small, tested changes in the style of the code around them.
tool_groups: ["file:read", "file:write", bash, web, mcp]
