"""The `lsp` tool in a process of its own: arguments in, results out, one JSON line each."""

import json
import sys
import time

# A running Hermes has these loaded before any tool is called.
import agent.redact  # noqa: F401
import gateway.session_context  # noqa: F401
import hermes_cli.config
import openai  # noqa: F401
import tools.file_tools
import tools.terminal_tool  # noqa: F401
import toolsets  # noqa: F401


def peak_megabytes() -> float:
    """This process alone. ru_maxrss would start at the peak of the process that forked it."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def main() -> None:
    # Hermes caches its settings only if it has a file for them, as every real one does.
    hermes_cli.config.get_config_path().write_text("plugins: {enabled: [dsh-lsp]}\n")
    hermes_cli.config.load_config_readonly()
    before = peak_megabytes()
    print(flush=True)
    for line in sys.stdin:
        from dsh_lsp.tool import handle

        start = time.process_time()
        result = handle(json.loads(line), "", "")
        print(json.dumps([result, peak_megabytes() - before, time.process_time() - start]), flush=True)


if __name__ == "__main__":
    main()
