"""Where Hermes saves the whole of a result that it cut. The sandbox hides those files."""

import json
import re

from . import hermes, needs

_KEY = "full_output_path"
_FOLDERS = {
    "terminal": "cache/terminal-output",
    "execute_code": "cache/exec",
    **dict.fromkeys(("web_extract", "browser_navigate", "browser_snapshot"), "cache/web|web_cache"),
    "delegate_task": "cache/delegation|delegation_cache",
}
_WORTH_SAVING = 1000


def files_named(tool: str, result: str) -> list[str]:
    """Only in that tool's own folder, since the agent can put any path into a result."""
    if not (folders := _FOLDERS.get(tool)) or not re.search(folders, result):
        return []
    if tool == "terminal":  # The names of its files could be guessed, so the output is not searched.
        try:
            result = json.JSONDecoder().raw_decode(result)[0][_KEY]
        except (ValueError, KeyError):
            return []
    pattern = rf"{re.escape(str(hermes.home()))}/(?:{folders})/[\w.-]+\.(?:log|md|txt)"
    return sorted(set(re.findall(pattern, result)))


def save(output: str) -> dict[str, object]:
    """Save a command's output if Hermes will cut it. Returns the keys that tell Hermes so."""
    if len(output) < _WORTH_SAVING or not (collector_for := needs.OUTPUT_COLLECTOR.find()):
        return {}
    (collector := collector_for(output, True)).append(output)
    path = collector.close_spill()
    return {_KEY: path, "output_total_chars": len(output)} if path else {}
