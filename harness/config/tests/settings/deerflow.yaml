# The keys of a DeerFlow installation's config.yaml.
config_version: 34
log_level: info
token_usage: {enabled: true}
token_budget: {enabled: false, max_tokens: 200000, max_input_tokens: null, warn_threshold: 0.8}
max_recursion_limit: 1000
models:
  - name: doubao
    use: deerflow.models.patched_deepseek:PatchedChatDeepSeek
    model: doubao-seed
    api_base: https://ark.example.com/api/v3
    api_key: $ARK_API_KEY
    timeout: 600.0
    top_p: 0.9
    pricing: {currency: CNY, input_per_million: 8.0, output_per_million: 32.0, input_cache_hit_per_million: 0.8}
  - name: qwen
    use: langchain_ollama:ChatOllama
    model: qwen3:32b
    num_predict: 8192
    reasoning: true
    keep_alive: 5m
tool_groups:
  - name: web
  - name: browser
  - name: reports
tools:
  - {name: web_search, group: web, use: "deerflow.community.ddg_search.tools:web_search_tool", max_results: 7, region: wt-wt}
  - {name: image_search, group: web, use: "deerflow.community.image_search.tools:image_search_tool", max_results: 5}
  - name: reader
    group: reports
    use: deerflow.sandbox.tools:read_file_tool
  - {name: grep, group: "file:read", use: "deerflow.sandbox.tools:grep_tool", max_results: 100}
tool_search: {enabled: false, auto_promote_top_k: 3}
tool_output: {enabled: true, externalize_min_chars: 12000, storage_subdir: .tool-results, exempt_tools: [read_file]}
loop_detection: {enabled: true, warn_threshold: 3, hard_limit: 5, window_size: 20, tool_freq_warn: 30}
uploads: {max_files: 10, max_file_size: 52428800, auto_convert_documents: false, pdf_converter: auto}
sandbox:
  use: deerflow.sandbox.local:LocalSandboxProvider
  bash_command_timeout: 600
subagents:
  agents:
    bash: {timeout_seconds: 300, model: inherit, skills: []}
    analysis: {max_turns: 9}
  custom_agents:
    analysis: {description: Analyses, system_prompt: Analyse.}
skills: {container_path: /mnt/skills}
title: {enabled: true, max_words: 6, model_name: null}
summarization:
  trigger: [{type: tokens, value: 32000}]
  keep: {type: messages, value: 10}
  trim_tokens_to_summarize: 15564
memory:
  manager_class: deermem
  mode: middleware
  backend_config: {storage_path: "", model: null, max_facts: 100, debounce_seconds: 30, staleness_age_days: 90}
database: {backend: sqlite, sqlite_dir: .deer-flow/data, checkpoint_delta: {snapshot_frequency: 10}}
run_ownership: {lease_seconds: 30, grace_seconds: 10, heartbeat_enabled: false}
channels:
  slack: {bot_token: $SLACK_BOT_TOKEN}
