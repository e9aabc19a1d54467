# Every key is optional. The folder's name is the role's name.
description: What this role is for, in one line.

# model: main                                  # a name from config.yaml; the default model if left out
# tool_groups: ["file:read", "file:write"]     # also bash, web, mcp, mcp:<server>; left out: all; []: none
# skills: []                                   # left out: all; []: none
# approvals: {bash: ask}                       # for each tool: allow, ask or deny
# model_settings: {temperature: 0.2, max_tokens: 8000}
