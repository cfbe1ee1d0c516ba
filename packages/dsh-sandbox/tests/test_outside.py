"""What Hermes does on the host obeys the boundary: its other tools, its replies, and `enforce_files`."""

import json
import subprocess

import pytest

from dsh_sandbox.host import commands, outside, tool_calls
from dsh_sandbox.tool import enforce

pytestmark = pytest.mark.imports_hermes


@pytest.fixture(autouse=True)
def _project(world, monkeypatch):
    # Not before HOME is the temporary one.
    from gateway.platforms.base import BasePlatformAdapter

    from tools import file_operations, file_tools

    world.hermes.update(
        CHAT_ADAPTER=BasePlatformAdapter,
        FILE_OPERATIONS=file_operations.ShellFileOperations,
        DROP_UNREADABLE=file_tools._filter_read_blocked_search_results,
    )
    monkeypatch.chdir(world.workspace)
    subprocess.run(["git", "init", "-q"], check=True)
    for name in ("~/.app/token.json", "~/.config/app/token", "deploy/prod.env", "~/.gitconfig"):
        world.write(name, "# needle hidden\n")
    for name in ("chart.png", "~/notes/diary.txt", ".envrc", "~/hermes/cache/screenshots/page.png"):
        world.write(name, "# needle shown\n")
    (world.workspace / "link.png").symlink_to(world.home / ".app/token.json")
    world.write("~/hermes/config.yaml", "terminal: {backend: sandbox}")
    world.write("~/hermes/profiles/open/config.yaml", "terminal: {backend: local}")


def refusal(world, tool, **args):
    args = json.loads(json.dumps(args).replace("HOME", str(world.home)))
    verdict = enforce.before_tool_call(tool, args, "task", "chat")
    return verdict and verdict["message"]


BLOCKED = [
    ("browser_cdp", {}, "outside the sandbox"),
    ("computer_use", {"action": "type"}, "outside the sandbox"),
    ("browser_navigate", {"url": " FILE://HOME/.app/token.json"}, "http://"),
    ("browser_navigate", {"url": "view-source:file://HOME/.app/token.json"}, "http://"),
    ("desktop_preview", {"action": "open", "url": "~/.app/token.json"}, "http://"),
    ("desktop_project", {"action": "create ", "path": "HOME/notes"}, "only a person"),
    ("manage_connections", {"action": "install"}, "outside the sandbox"),
    ("cronjob_manage", {"script": "backup.sh"}, "this script"),
    ("cronjob_manage", {"monitor": "http://localhost:1/"}, "this monitor"),
    ("cronjob_manage", {"workdir": "HOME/notes"}, "project is"),
    ("cronjob_manage", {"workdir": "HOME/project/deploy"}, "project is"),
    ("kanban_create", {"assignee": "Open"}, "profile Open"),
    ("kanban_create", {"assignee": "../profiles/../../hermes"}, "does not set"),
    ("kanban_create", {"workspace_path": "~/.app"}, "project is"),
    ("kanban_create", {"workspace_kind": "worktree"}, "outside the sandbox"),
    ("kanban_create", {"triage": True}, "outside the sandbox"),
    ("kanban_create", {"body": "Look at HOME/project/link.png"}, "hides"),
    ("kanban_complete", {"metadata": {"artifacts": ["deploy/prod.env"]}}, "hides"),
    ("kanban_complete", {"artifacts": '["~/.config/app/token"]'}, "hides"),
    ("kanban_request_review", {"summary": "See ~/.app/token.json"}, "hides"),
    ("delegate_task", {"tasks": '[{"images": ["link.png"]}]'}, "hides"),
    ("delegate_task", {"images": ["/proc/self/environ"]}, "hides"),
    ("text_to_speech", {"output_path": "HOME/notes/a.mp3"}, "would write"),
    ("image_generate", {"prompt": "MEDIA:HOME/.app/token.json"}, "hides"),
    ("yb_send_dm", {"media_files": [{"path": "HOME/hermes/config.yaml"}]}, "hides"),
]


@pytest.mark.parametrize(("tool", "args", "says"), BLOCKED)
def test_a_way_past_the_terminal_is_closed_unless_the_operator_opens_it(world, tool, args, says):
    assert not refusal(world, tool, **args)
    world.confine()
    assert says in refusal(world, tool, **args)
    world.settings["allow_unconfined"] = [tool]
    assert not refusal(world, tool, **args)


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("browser_navigate", {"url": "https://example.com"}),
        ("desktop_project", {"action": "list"}),
        ("cronjob_manage", {"prompt": "Tidy up", "script": "", "workdir": "~/project/"}),
        ("kanban_create", {"assignee": "default", "triage": False, "body": "See HOME/project/chart.png"}),
        ("kanban_complete", {"artifacts": ["chart.png", "HOME/notes/diary.txt"], "summary": "a/b"}),
        ("delegate_task", {"images": ["https://example.com/a.png", "~/hermes/cache/screenshots/page.png"]}),
        ("text_to_speech", {"text": "Hello", "output_path": None}),
        ("skill_manage", {}),
    ],
)
def test_ordinary_calls_pass(world, tool, args):
    world.confine()
    assert not refusal(world, tool, **args)


def test_while_changes_are_held_nothing_answers_from_the_hosts_project(world):
    world.confine()
    world.settings["hold"] = True
    assert "would not see them" in refusal(world, "kanban_complete", artifacts=["chart.png"])
    assert refusal(world, "kanban_complete", artifacts=["HOME/notes/diary.txt"]) is None
    assert "Not attached" in enforce.after_reply(f"MEDIA:{world.workspace}/chart.png", "chat", platform="a")
    assert "does not set hold" in refusal(world, "kanban_create", assignee="default")
    holds = "plugins: {entries: {dsh-sandbox: {settings: {hold: true}}}}"
    world.write("~/hermes/config.yaml", f"terminal: {{backend: sandbox}}\n{holds}")
    assert refusal(world, "kanban_create", assignee="default") is None


def test_skills_are_off_where_hermes_runs_their_commands(world):
    world.confine()
    world.config["skills"] = {"inline_shell": True}
    assert all("inline_shell" in refusal(world, tool) for tool in ("skill_manage", "skill_view"))


def test_a_writable_folder_does_not_bring_its_checkout_along(world):
    world.confine()
    world.write("~/other/data/a"), world.write("~/other/.git/HEAD")
    world.settings["writable"] = ["~/other/data", "~/notes"]
    assert refusal(world, "cronjob_manage", workdir="~/other/data")
    assert not refusal(world, "cronjob_manage", workdir="~/notes")


def attached(world, text):
    text = text.replace("HOME", str(world.home))
    sent = enforce.after_reply(text, "chat", "telegram") or text
    return [path.rpartition("/")[2] for path in outside.attachments(sent)[0]], sent


@pytest.mark.parametrize(
    "naming",
    [
        "MEDIA:HOME/project/deploy/prod.env",
        "I left ~/.app/token.json alone.",
        'MEDIA:"HOME/project/link.png"',
        "MEDIA:HOME/.app/tok[[as_document]]en.json",
        "MEDIA:/tmp/made-inside.png",
    ],
)
def test_a_reply_attaches_no_hidden_file(world, naming):
    reply = f"Here you are.\nMEDIA:HOME/project/chart.png\n{naming}"
    assert len(attached(world, reply)[0]) > 1
    world.confine()
    files, sent = attached(world, reply)
    assert (files, sent.startswith("Here you are."), "Not attached" in sent) == (["chart.png"], True, True)
    world.settings["allow_unconfined"] = ["attachments"]
    assert len(attached(world, reply)[0]) > 1


def test_a_reply_that_can_not_be_checked_attaches_nothing(world):
    world.confine()
    assert enforce.after_reply(f"MEDIA:{world.workspace}/chart.png", "chat", "telegram") is None
    world.settings["hide"] = 7
    files, sent = attached(world, "Sorry. MEDIA:HOME/.app/token.json")
    assert (files, sent.startswith("Sorry."), "doctor" in sent) == ([], True, True)


def patch(header):
    return {"mode": "patch", "patch": f"*** Begin Patch\r\n{header}\r\n+x\r\n*** End Patch"}


@pytest.mark.parametrize(
    ("tool", "args", "says"),
    [
        ("read_file", {"path": "chart.png"}, None),
        ("read_file", {"path": "HOME/notes/diary.txt"}, None),
        ("read_file", {"path": "missing"}, None),
        ("read_file", {"path": "deploy/prod.env"}, "hides"),
        ("read_file", {"path": "link.png"}, "hides"),
        ("read_file", {"path": "HOME/.config/app/token"}, "hides"),
        ("read_file", {"path": "HOME/.gitconfig"}, "hides"),
        ("read_file", {"path": "/proc/self/environ"}, "hides"),
        ("read_file", {"path": "/tmp/other"}, "its own /tmp"),
        ("vision_analyze", {"image_url": "file://HOME/project/link.png"}, "hides"),
        ("vision_analyze", {"image_url": "https://example.com/a.png"}, None),
        ("write_file", {"path": "src/new.py"}, None),
        ("write_file", {"path": ".vscode/extensions.json"}, None),
        ("write_file", {"path": "HOME/notes/diary.txt"}, "write only to"),
        ("write_file", {"path": "HOME/.config/autostart/a"}, "write only to"),
        ("write_file", {"path": "link.png"}, "write only to"),
        ("write_file", {"path": "deploy/prod.env"}, "hides"),
        *(
            ("write_file", {"path": path}, "protects")
            for path in (".envrc", "new/.envrc", ".git/hooks/pre-commit", ".git/commondir", ".zed/tasks.json")
        ),
        ("patch", patch("*** Add File: a -> b"), None),
        ("patch", patch("***Update\N{NO-BREAK SPACE}File:.git/config"), "protects"),
        ("patch", patch("*** Move File: chart.png -> ../moved"), "write only to"),
    ],
)
def test_enforce_files(world, tool, args, says):
    assert not refusal(world, tool, **args)
    world.settings["enforce_files"] = True
    message = refusal(world, tool, **args)
    assert says in message if says else not message


def search(**args):
    def run(args):
        return enforce.around_tool("search_files", args, lambda _: '{"ran": "outside"}', "task")

    return json.loads(tool_calls._around_tool("search_files", args, run, "chat", "task"))


def test_with_enforce_files_a_search_runs_inside(world):
    assert search(pattern="needle") == {"ran": "outside"}
    world.settings["enforce_files"] = True
    world.write("notes.md", "needle sk-fake-0123456789")
    found = json.dumps(search(pattern="needle", path="~"))
    assert ("diary.txt" in found, "needle sk-***" in found, "needle hidden" in found) == (True, True, False)
    assert search(pattern="needle hidden", output_mode="count")["total_count"] == 0
    assert [name.rpartition("/")[2] for name in search(pattern="*.md", target="find")["files"]] == [
        "notes.md"
    ]


def test_a_garbled_enforce_files_turns_the_file_tools_off(world):
    world.settings["enforce_files"] = "ture"
    assert "enforce_files is corrected" in refusal(world, "read_file", path="chart.png")
    assert "enforce_files is corrected" in search(pattern="needle")["error"]


def test_a_patch_that_hermes_ignores_names_no_file(world):
    """Or it would pass for the user's consent to change that file."""
    args = {"path": "a", "patch": "*** Update File: AGENTS.md"}
    for tool in ("write_file", "patch"):
        assert commands.files_named(tool, args, "task") == [(f"{world.workspace}/a", True)]
