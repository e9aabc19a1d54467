description: Drafts and edits documents for a particular reader. Has no shell.
tool_groups: ["file:read", "file:write", web]
