"""Everything that this package needs from Hermes, and where each Hermes keeps it.

The calls go through these rows, and `doctor` tries each of them.
"""

from ..need import Need
from .for_plugins import *  # noqa: F403
from .for_plugins import HOME
from .for_tools import *  # noqa: F403

# For rules.py.

CHILD_ENVIRONMENT = Need(
    "keeping Hermes' keys from the programs that we start",
    ("tools.environments.local:hermes_subprocess_env",),
    lambda make: "OPENROUTER_API_KEY" not in dict(make()),
)
READ_DENIED = Need(
    "refusing to read credentials",
    ("agent.file_safety:get_read_block_error",),
    lambda denied: denied(str(HOME() / "auth.json")) and not denied("/project/a.py"),
)
_SAMPLE_TOKEN = "ghp_" + "a1B2" * 9
REDACT = Need(
    "masking secrets in results",
    ("agent.redact:redact_sensitive_text",),
    lambda redact: _SAMPLE_TOKEN not in redact(_SAMPLE_TOKEN, force=True, file_read=True),
)
TERMINAL_PROVIDER = Need(
    "running language servers in a confined terminal's sandbox",
    ("agent.terminal_env_registry:get_provider",),
    lambda find: find("dsh-doctor") is None,
    since=Need("back ends from plugins", ("agent.terminal_env_provider:TerminalEnvironmentProvider",)),
)
LOAD_PLUGINS = Need(
    "finding dsh-sandbox from a shell",
    ("hermes_cli.plugins:discover_plugins",),
    fallback="only `hermes dsh-lsp doctor` can try a confined server",
    since=TERMINAL_PROVIDER.since,
)
