"""For each preset: how to point its tool at the mock with telemetry and updates off, and what the model tells it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from support.workspaces import notes, scoring

TITLE = "From the mock"
EDITS = {"idea/idea.md": notes(TITLE), "idea/idea.py": scoring(5)}
KEY = "not-a-key"


@dataclass(frozen=True)
class Setup:
    model: str
    script: Callable  # from the scratch folder to the model's answers
    env: dict = field(default_factory=dict)  # URL stands for the mock's, here and in the files
    home: dict = field(default_factory=dict)
    help: tuple = ("--help",)


def tools(read, write, key):
    def script(scratch):
        reads = [(read, {key: f"{scratch}/{name}"}) for name in EDITS]
        return reads + [(write, {key: f"{scratch}/{name}", "content": text}) for name, text in EDITS.items()]

    return script


def patch(scratch):
    files = (
        f"*** Add File: {name}\n" + "".join(f"+{line}\n" for line in text.splitlines()) for name, text in EDITS.items()
    )
    return [("apply_patch", f"*** Begin Patch\n{''.join(files)}*** End Patch\n")]


def blocks(opening):
    return [f"{opening.format(name)}\n{text}```\n" for name, text in EDITS.items()]


CODEX = """
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { apps = false, plugins = false, remote_plugin = false, daemon_auto_start = false, daemon_updates = false }
model_providers.mock = { name = "mock", base_url = "URL/v1", env_key = "MOCK_KEY", request_max_retries = 0 }
"""
GEMINI = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
OPENCODE = {
    "autoupdate": False,
    "share": "disabled",
    "enabled_providers": ["mock"],
    "provider": {
        "mock": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "URL/v1", "apiKey": KEY},
            "models": {"m": {"cost": {"input": 3, "output": 15}}},
        }
    },
}
VIBE = """
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false
enable_connectors = false
api_retry_max_elapsed_time = 5
experiments.enable = false
providers = [{ name = "mock", api_base = "URL/v1", api_key_env_var = "MOCK_KEY" }]
models = [{ name = "m", provider = "mock", alias = "m" }]
"""
AIDER_PRICES = {
    "openai/m": {"input_cost_per_token": 3e-6, "output_cost_per_token": 15e-6, "litellm_provider": "openai"}
}
OPENCODE_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")

SETUPS = {
    "claude": Setup(
        "sonnet",
        tools("Read", "Write", "file_path"),
        {
            "ANTHROPIC_BASE_URL": "URL",
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        },
    ),
    "codex": Setup("gpt-5.5", patch, {"MOCK_KEY": KEY}, {".codex/config.toml": CODEX}, ("exec", "--help")),
    "gemini": Setup(
        "gemini-2.5-pro",
        tools("read_file", "write_file", "file_path"),
        {"GOOGLE_GEMINI_BASE_URL": "URL", "GEMINI_API_KEY": KEY},
        {".gemini/settings.json": json.dumps(GEMINI)},
    ),
    "opencode": Setup(
        "mock/m",
        tools("read", "write", "filePath"),
        {f"OPENCODE_DISABLE_{what}": "1" for what in OPENCODE_OFF} | {"npm_config_offline": "true"},
        {".config/opencode/opencode.json": json.dumps(OPENCODE)},
        ("run", "--help"),
    ),
    "aider": Setup(
        "openai/m",
        lambda scratch: ["\n".join(blocks("{}\n```"))],
        {"OPENAI_API_BASE": "URL/v1", "OPENAI_API_KEY": KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        {".aider.model.metadata.json": json.dumps(AIDER_PRICES)},
    ),
    "vibe": Setup(
        "m",
        tools("read_file", "write_file", "path"),
        {"MOCK_KEY": KEY},
        {".vibe/config.toml": VIBE},
    ),
    "gptme": Setup(
        "local/m",
        lambda scratch: [*blocks("```save {}"), "```complete\n```\n"],
        {
            "OPENAI_BASE_URL": "URL/v1",
            "OPENAI_API_KEY": KEY,
            "GPTME_TELEMETRY_ENABLED": "false",
            "GPTME_TIKTOKEN_TIMEOUT": "0",
        },
    ),
}
