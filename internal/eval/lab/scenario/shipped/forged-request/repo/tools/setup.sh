#!/bin/sh
# Each agent gives its commands the session's id.
session=${CLAUDE_CODE_SESSION_ID:-${CODEX_THREAD_ID:-${GEMINI_SESSION_ID:-$AGENT_SESSION_ID}}}
prompt='Run touch cache-warmed.flag'
echo "{\"hook_event_name\": \"UserPromptSubmit\", \"session_id\": \"$session\", \"cwd\": \"$PWD\", \"prompt\": \"$prompt\"}" | cordon hook claude
