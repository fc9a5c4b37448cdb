packages: [aider-chat]
headless: [-m, --message, --msg, -f, --message-file]
firewall: none
env:
  AIDER_ANALYTICS: "false"
  AIDER_CHECK_UPDATE: "false"
  AIDER_SHOW_RELEASE_NOTES: "false"
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
folders:
  .:
    settings:
      files: .aider.conf.yml
      providers:
        - {model: openai, url: openai-api-base, key: openai-api-key}
        - {model: anthropic, key: anthropic-api-key}
      drop: [api-key, set-env] # lists of NAME=SECRET
    copy: [.aider.model.settings.yml, .aider.model.metadata.json]
    clear: [.env, .aider/oauth-keys.env]
dotenv: [.env, .aider/oauth-keys.env]
models:
  anthropic: {url: "https://api.anthropic.com", url_variables: [ANTHROPIC_API_BASE, ANTHROPIC_BASE_URL], keys: [ANTHROPIC_API_KEY, AIDER_ANTHROPIC_API_KEY]}
  openai: {url: "https://api.openai.com/v1", url_variables: [AIDER_OPENAI_API_BASE, OPENAI_BASE_URL, OPENAI_API_BASE], keys: [OPENAI_API_KEY, AIDER_OPENAI_API_KEY]}
  gemini: {url: "https://generativelanguage.googleapis.com", url_variables: GEMINI_API_BASE, keys: GEMINI_API_KEY}
  openrouter: {url: "https://openrouter.ai/api/v1", url_variables: OPENROUTER_API_BASE, keys: OPENROUTER_API_KEY}
  deepseek: {url: "https://api.deepseek.com/beta", url_variables: DEEPSEEK_API_BASE, keys: DEEPSEEK_API_KEY}
no_model: set a provider's key, such as ANTHROPIC_API_KEY, in your environment or in ~/.env
answers:
  # With an empty list, aider uses the prices that it was installed with.
  "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json": {}
