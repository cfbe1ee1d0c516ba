"""No way round the operator: platforms, backends, approvals and settings."""

import logging

import pytest

import dsh_sandbox
from dsh_sandbox.host import access


class Context:
    def __init__(self):
        self.hooks, self.tools, self.skills = {}, {}, {}

    def register_hook(self, name, callback):
        earlier = self.hooks.get(name, lambda **_: None)
        self.hooks[name] = lambda **arguments: earlier(**arguments) or callback(**arguments)

    def register_tool(self, name, toolset, schema, handler, check_fn=lambda: True, **_):
        self.tools[name] = check_fn

    def register_skill(self, name, path, description):
        self.skills[name] = description

    def register_cli_command(self, *_):
        pass

    register_command = register_middleware = register_cli_command


@pytest.fixture
def plugin(world):
    access._platform_by_id.clear()
    context = Context()
    dsh_sandbox.register(context)
    yield context
    access._platform_by_id.clear()


def refusal(world, **args):
    result = world.rw("touch made", **args)
    ran = (world.workspace / "made").exists()
    assert ran == ("error" not in result)
    (world.workspace / "made").unlink(missing_ok=True)
    return None if ran else f"{result['code']}: {result['error']}"


def test_the_plugin_loads_even_if_the_configuration_cannot_be_read(world):
    del world.hermes["CONFIG"]
    dsh_sandbox.register(context := Context())
    assert "sandbox" in context.tools


def test_a_platform_without_the_terminal_is_refused(world, monkeypatch):
    world.hermes["SESSION_VARIABLE"] = lambda *_: "telegram"
    assert refusal(world) is None
    world.hermes["SESSION_VARIABLE"] = lambda *_: "webhook"
    assert "SANDBOX_DENIED" in refusal(world)
    assert world.call(action="check")["code"] == "SANDBOX_DENIED"
    world.settings["platforms"] = ["Webhook"]
    assert refusal(world) is None


@pytest.mark.parametrize(("platform", "allowed"), [("cron", False), ("telegram", True), ("tui", True)])
def test_hooks_carry_the_platform_to_cron_jobs_and_subagents(world, plugin, monkeypatch, platform, allowed):
    world.hermes["SERVES_MANY"] = lambda: True
    assert "did not say which platform" in refusal(world, session="parent")
    plugin.hooks["pre_llm_call"](session_id="parent", task_id="t0", platform=platform)
    for parent, child in (("parent", "child"), ("child", "grandchild")):
        plugin.hooks["subagent_start"](parent_session_id=parent, child_session_id=child)
        plugin.hooks["pre_llm_call"](session_id=child, task_id="t1", platform="subagent")
    for session in ("parent", "grandchild"):
        assert (refusal(world, session=session) is None) == allowed


def test_remembered_platforms_are_bounded(plugin):
    for number in range(5000):
        plugin.hooks["pre_llm_call"](session_id=str(number), platform="cli")
    assert len(access._platform_by_id) == access._MAX_REMEMBERED


@pytest.mark.parametrize("disabled", [["terminal"], "terminal", '["web", "terminal"]', "['terminal']"])
def test_a_terminal_that_is_disabled_everywhere_is_missing_in_the_cli_too(world, disabled):
    world.config["agent"] = {"disabled_toolsets": disabled}
    assert "adding cli to" in refusal(world)


def test_a_backend_elsewhere_is_refused(world, monkeypatch):
    world.hermes["TASK_OVERRIDES"] = lambda task_id: {"env_type": "docker"}
    assert "allow_host" in refusal(world)
    world.settings["allow_host"] = True
    assert refusal(world) is None


@pytest.mark.parametrize(
    "check",
    [
        *("SESSION_VARIABLE", "TASK_OVERRIDES", "TOOLS_IN", "DENY_RULE"),
        *("COMMAND_GUARD", "WRITE_DENIED", "STRIP_ESCAPES", "REDACT_OUTPUT"),
    ],
)
def test_a_check_that_cannot_be_loaded_refuses(world, check):
    del world.hermes[check]
    assert "SANDBOX_DENIED" in refusal(world)


@pytest.mark.parametrize(
    ("args", "guarded"),
    [
        ({}, False),
        ({"mode": "preview"}, False),
        ({"mode": "rw-workspace"}, True),
        ({"network": True}, True),
        ({"mode": "preview", "domains": ["example.test"]}, True),
    ],
)
def test_what_can_reach_the_host_or_the_network_passes_the_guard(world, args, guarded):
    world.rejected.add("risky")
    assert world.run("echo risky", **args).get("code") == ("SANDBOX_DENIED" if guarded else None)
    assert world.guarded == [("echo risky", "local")] * guarded


@pytest.mark.parametrize(
    "args",
    [{"cmd": ["echo", "risky"]}, {"cmd": "sh", "stdin": "risky"}, {"cmd": "$X", "env": {"X": "risky"}}],
)
def test_the_guard_sees_lists_input_and_variables(world, args):
    world.rejected.add("risky")
    assert "BLOCKED by the test" in world.rw(**args)["error"]


@pytest.mark.parametrize(
    ("cmd", "guarded"),
    [
        ("cat > publish.sh", False),
        ("wc", False),
        ("cat | /bin/bash -s", True),
        ("$SHELL", True),
        ("xargs", True),
    ],
)
def test_input_is_put_to_the_guard_only_if_it_may_be_executed(world, cmd, guarded):
    world.rejected.add("risky")
    assert ("error" in world.rw(cmd, stdin="risky")) == guarded


@pytest.mark.parametrize(
    "settings", [{"allow_network": False}, {"allow_network": "Off"}, {"allowed_domains": []}]
)
@pytest.mark.parametrize("args", [{"network": True}, {"domains": ["example.test"]}])
def test_the_operator_can_forbid_the_network(world, settings, args):
    world.settings.update(settings)
    assert "SANDBOX_DENIED: The operator allows no network" in refusal(world, **args)
    assert refusal(world) is None


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"allow_network": "never"}, "allow_network must be true or false"),
        ({"alow_network": False}, "Did you mean allow_network?"),
        ({"hide": ["$HOME/secrets"]}, "hide must be"),
        ({"hide": ["/"]}, "other than /"),
        ({"hide": ["*.{pem,key}"]}, "braces"),
        ({"writable": ["~/*"]}, "without wildcards"),
        *(
            ({"hide": text}, "on a line of its own")
            for text in ("~/a, ~/b", "~/a ~/b", "/a,/b", ["~/a,", "~/b"])
        ),
        ({"env_passthrough": "A B"}, "on a line of its own"),
        ({"allowed_domains": ["*"]}, "allowed_domains must be"),
        ({"max_memory_mb": "4G"}, "max_memory_mb must be"),
    ],
)
def test_a_wrong_safety_setting_refuses_the_call(world, settings, named):
    world.settings.update(settings)
    assert refusal(world).startswith("SANDBOX_BAD_CONFIG")
    assert named in refusal(world)


def test_a_real_path_may_hold_a_comma(world):
    world.settings["hide"] = str(secret := world.write("~/Smith, Jo/file", "secret").parent)
    assert f"hides {secret}." in world.run(["ls", str(secret)])["hint"]


ENTRY = "plugins:\n  entries:\n    dsh-sandbox:\n"


@pytest.mark.parametrize(
    "config",
    [
        ENTRY + "      settings: {}\n      NAME: VALUE\n",
        ENTRY + "      NAME: VALUE\n",
        ENTRY.replace("-", "_") + "      settings:\n        NAME: VALUE\n",
        ENTRY + "      settings:\n        NAME: VALUE\n  entries:\n    other: {}\n",
        ENTRY + "      settings:\n        NAME: [VALUE\n",
    ],
)
def test_a_slip_in_the_file_opens_nothing(world, plugin, config):
    world.write("~/hermes/config.yaml", config.replace("NAME", "hide").replace("VALUE", "~/notes"))
    assert refusal(world).startswith(f"SANDBOX_BAD_CONFIG: {world.hermes_home}/config.yaml, line ")
    assert plugin.hooks["pre_tool_call"](tool_name="terminal") is None
    world.write("~/hermes/config.yaml", config.replace("NAME", "enforce").replace("VALUE", "true"))
    assert "config.yaml, line " in plugin.hooks["pre_tool_call"](tool_name="terminal")["message"]


def test_enforce_blocks_when_it_cannot_read_the_settings(world, plugin):
    del world.hermes["CONFIG"]
    assert plugin.hooks["pre_tool_call"](tool_name="terminal")["action"] == "block"


def test_outside_hermes_process_every_call_is_refused(world, monkeypatch):
    monkeypatch.setattr(access, "_is_isolated", lambda: True)
    assert "plugins.isolation in_process" in refusal(world)


def test_any_other_wrong_setting_warns(world, caplog):
    world.settings["max_output_chars"] = "plenty"
    with caplog.at_level(logging.WARNING):
        assert refusal(world) is None
    assert "max_output_chars must be" in caplog.text


@pytest.mark.parametrize(
    ("settings", "blocked"),
    [
        ({}, set()),
        ({"enforce": True}, {"terminal", "execute_code", "browser_exec"}),
        ({"enforce": "ture"}, {"terminal", "execute_code", "browser_exec"}),
    ],
)
def test_enforce(world, plugin, settings, blocked):
    world.settings.update(settings)
    tools = ("terminal", "execute_code", "browser_exec", "write_file", "sandbox")
    assert {tool for tool in tools if plugin.hooks["pre_tool_call"](tool_name=tool, args={})} == blocked


@pytest.mark.parametrize(
    ("section", "awake"),
    [
        (None, False),
        ({"hosts": None}, False),
        ({"hosts": {"a": {"host": "a", "enabled": False}}}, False),
        ({"hosts": {"a": "a"}}, True),
    ],
)
def test_the_remote_tools_are_dormant_until_a_host_exists(world, plugin, section, awake):
    world.config["remote_hosts"] = section
    assert [name for name, offered in plugin.tools.items() if offered()] == list(plugin.tools)[
        : None if awake else 1
    ]
    assert plugin.skills["sandboxed-execution"].startswith("Run untrusted")
