description: Answers a question from sources, and shows which source supports each claim.
tool_groups: ["file:read", "file:write", bash, web, mcp]
