packages: ["@anthropic-ai/claude-code"]
firewall: hooks
