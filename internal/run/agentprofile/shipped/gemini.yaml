packages: ["@google/gemini-cli"]
firewall: hooks
