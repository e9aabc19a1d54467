//! Troika's lead agent, middleware and subagents.
