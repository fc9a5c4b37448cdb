packages: ["@openai/codex"]
firewall: hooks
