"""What a command cannot read. Every secret here is a fake in a temporary HOME."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from .helpers import git, repository

MODES = ["ro", "rw-workspace", "preview"]
SECRET = "fake-secret"


def readable(world, *paths, **args):
    """Those of the files in which the command finds the secret."""
    result = world.run(["grep", "-ls", SECRET, *map(str, paths)], **args)
    return {Path(line) for line in result["stdout"].splitlines()}


HIDDEN = (
    *(".ssh/id_ed25519", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".some-new-tool/token"),
    *(
        ".local/share/keyrings/login",
        ".cache/huggingface/token",
        ".cargo/credentials.toml",
        ".m2/settings.xml",
    ),
    *(".gitconfig", ".own/token", "hermes/.env", "hermes/config.yaml", "hermes/skills/.hub/index"),
    *("hermes/kanban/other/file", "hermes/bin/tool"),
)
SHOWN = (
    *("notes/file", "file", ".pyenv/version", ".cargo/bin/cargo", ".nvm/nvm.sh", ".local/bin/tool"),
    *(".local/share/uv/python/x", ".own/bin/tool", ".own/lib/module", "hermes/skills/a/run.sh"),
    *("hermes/kanban/task/file", ".cargo/config.toml"),
)


@pytest.mark.parametrize(
    ("mode", "workspace", "crowd"),
    [
        *((mode, ".", 0) for mode in MODES),
        ("ro", "~", 0),
        ("ro", "~/..", 0),
        ("ro", "/", 0),
        ("ro", "~", 300),
    ],
)
def test_secrets_are_hidden_and_toolchains_are_not(world, monkeypatch, mode, workspace, crowd):
    files = {name: world.write(f"~/{name}", f"# {SECRET}") for name in HIDDEN + SHOWN}
    for number in range(crowd):
        world.write(f"~/download-{number}")
    extra = ":".join(f"{world.home}/{name}" for name in (".own/bin", ".config", ".ssh", "hermes/bin", ""))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{extra}")
    monkeypatch.setenv("HERMES_KANBAN_WORKSPACE", str(world.hermes_home / "kanban/task"))
    assert readable(world, *files.values(), mode=mode, workspace=workspace) == {files[name] for name in SHOWN}


def test_symlinks_lead_to_no_secret(world):
    kept_elsewhere = world.write("~/dotfiles/ssh/key", SECRET)
    (world.home / ".ssh").symlink_to("dotfiles/ssh")
    (world.home / ".history").symlink_to("/dev/null")
    (world.home / "cloud").symlink_to(world.write("~/.aws/key", SECRET).parent)
    (world.workspace / "link").symlink_to(world.home / ".aws/key")
    tool, token = (world.write(f"~/disk/cargo/{name}", SECRET) for name in ("bin/tool", "credentials.toml"))
    (world.home / ".cargo").symlink_to(world.home / "disk/cargo")
    paths = [
        kept_elsewhere,
        "link",
        token,
        *(world.home / p for p in (".ssh/key", "cloud/key", ".cargo/bin/tool")),
    ]
    assert readable(world, tool, *paths) == {tool, world.home / ".cargo/bin/tool"}
    assert world.output("echo x > /dev/null") == ""


@pytest.mark.parametrize("route", ["PATH", "VIRTUAL_ENV", "expose", "dotfile"])
def test_a_planted_symlink_brings_no_secret_into_sight(world, monkeypatch, route):
    secret, lure = world.write("~/.config/gh/token", SECRET), world.workspace / "env"
    if route == "expose":
        world.settings["expose"] = [str(lure)]
    elif route == "dotfile":
        (world.home / ".nvm").symlink_to(lure)
    else:
        monkeypatch.setenv(route, f"{os.environ['PATH']}:{lure}" if route == "PATH" else str(lure))
    world.output("ln -s ~/.config/gh env", mode="rw-workspace")
    assert not readable(world, secret, lure / "token")


def test_toolchains_and_certificates_that_variables_name_are_shown(world, monkeypatch):
    files = {world.write(name, SECRET) for name in ("~/.config/nvm/nvm.sh", "~/.certs/ca.pem")}
    monkeypatch.setenv("NVM_DIR", f"{world.home}/.config/nvm")
    monkeypatch.setenv("SSL_CERT_FILE", f"{world.home}/.certs/ca.pem")
    assert readable(world, *files, world.write("~/.certs/key.pem", SECRET)) == files


def test_hermes_python_is_in_sight_even_where_the_sandbox_does_not_need_it(world, monkeypatch):
    library = world.write("~/.own-python/lib/os.py", SECRET)
    monkeypatch.setattr(sys, "base_prefix", str(library.parents[1]))
    assert readable(world, library, world.write("~/.own-python/token", SECRET)) == {library}


def test_a_script_whose_interpreter_is_hidden_gets_a_hint(world):
    python = world.write("~/.other-python/bin/python")
    (world.workspace / "python").symlink_to(python)
    world.write("pytest", f"#!{world.workspace}/python\n").chmod(0o755)
    assert f"hides {python}." in world.run("./pytest")["hint"]


def test_credentials_that_a_variable_has_moved_are_hidden(world, monkeypatch):
    files = [world.write(name, SECRET) for name in ("~/clusters/a", "~/clusters/b", "~/keys/private")]
    monkeypatch.setenv("KUBECONFIG", f"{files[0]}:{files[1]}:/dev/null")
    monkeypatch.setenv("GNUPGHOME", str(files[2].parent))
    monkeypatch.setenv("DOCKER_CONFIG", str(world.home))
    assert not readable(world, *files)


@pytest.mark.parametrize("folder", [".cargo", "tools/cargo"])
def test_a_toolchain_configuration_with_a_token_is_hidden(world, monkeypatch, folder):
    monkeypatch.setenv("CARGO_HOME", f"{world.home}/tools/cargo")
    assert not readable(world, world.write(f"~/{folder}/config.toml", f'[registry]\ntoken = "{SECRET}"'))


def test_root_reads_no_more_of_the_systems_configuration_than_others_may(world, monkeypatch):
    names = ("passwords", "app/token", "closed/inner", "ssh/host_key", "app/public")
    *secrets, public = (world.write(f"~/etc/{name}", SECRET) for name in names)
    for name, mode in {"passwords": 0o640, "app/token": 0o600, "closed": 0o700, "app/public": 0o644}.items():
        (world.home / "etc" / name).chmod(mode)
    monkeypatch.setattr("dsh_sandbox.confine.policy.known_paths.SYSTEM_CONFIG", str(world.home / "etc"))
    assert [bool(readable(world, path)) for path in secrets] == [os.getuid() != 0] * 4
    assert readable(world, public)


def test_the_operator_hides_and_exposes(world):
    names = (
        ".npmrc",
        ".config/pip/pip.conf",
        "notes/public/a",
        ".config/gh/b",
        "notes/c",
        ".pyenv/d",
        "project/e",
    )
    files = [world.write(f"~/{name}", SECRET) for name in names]
    world.settings["expose"] = ["~/.npmrc", "~/.config/pip", "~/notes/public", "~/notes", "~/missing"]
    world.settings["hide"] = ["~/notes", "~/.pyenv", "~/project/e", "~/project/missing"]
    assert readable(world, *files, mode="rw-workspace") == set(files[:3])
    assert os.listdir(world.workspace) == ["e"]


def test_a_secret_in_the_workspace_cannot_be_moved_into_sight(world):
    secret = world.write("deploy/keys/prod", SECRET)
    world.settings["hide"] = [str(secret)]
    world.rw(
        "mv deploy moved; mv deploy/keys deploy/moved; mv deploy/keys/prod out; ln deploy/keys/prod link"
    )
    assert secret.read_text() == SECRET
    assert world.run(f"grep -rl {SECRET} .")["stdout"] == ""


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("network", [{"network": True}, {"domains": ["example.test"]}])
def test_env_files_are_hidden_when_the_network_is_on(world, mode, network):
    secrets = [world.write(name, SECRET) for name in (".env", "api/.env.production", "real")]
    (world.workspace / ".env.local").symlink_to("real")
    harmless = [world.write(name, SECRET) for name in (".env.example", "venvs/.env/pyvenv.cfg")]
    assert readable(world, *secrets, *harmless, mode=mode, **network) == set(harmless)
    assert readable(world, *secrets, mode=mode) == set(secrets)


def test_the_environment_is_an_allowlist(world, monkeypatch):
    given = {"OPENAI_API_KEY": SECRET, "ODD": SECRET, "SSH_AUTH_SOCK": SECRET, "LANG": "C.UTF-8", "MY_A": "a"}
    given |= {"PIP_INDEX_URL": f"https://me:{SECRET}@example.test", "https_proxy": "http://proxy.test"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    world.settings["env_passthrough"] = ["MY_*"]
    seen = world.output("env; cat /proc/*/environ /proc/*/cmdline; true")
    assert SECRET not in seen
    assert {"LANG=C.UTF-8", "MY_A=a", f"HOME={world.home}"} < set(seen.splitlines())
    assert "proxy.test" not in seen
    assert world.output("echo $https_proxy", network=True) == "http://proxy.test\n"


def test_git_knows_the_user_and_nothing_secret(world):
    world.write(
        "~/.gitconfig", f"[include]\npath = .me\n[github]\ntoken = {SECRET}\n[core]\nexcludesFile = ~/.ignore"
    )
    world.write("~/.me", '[user]\nname = "Zoë \\"Z\\" #1"\nemail = z@example.com')
    world.write("~/.ignore", "*.log")
    key = world.write("~/.ssh/key", SECRET)
    subprocess.run(
        f"git init -q && git config core.excludesFile {world.write('~/.netrc', SECRET)}",
        shell=True,
        cwd=world.workspace,
    )
    seen = world.run(
        f"git config user.name; git config user.email; git config -l; cat ~/.ignore ~/.netrc {key}"
    )
    assert seen["stdout"].startswith('Zoë "Z" #1\nz@example.com\n')
    assert "*.log" in seen["stdout"]
    assert SECRET not in seen["stdout"]


@pytest.mark.parametrize("workspace", ["~/project", "~/dotfiles", "~"])
def test_secrets_are_hidden_where_people_really_keep_them(world, monkeypatch, workspace):
    links = {
        ".ssh/id_ed25519": "key",
        ".aws/credentials": "aws",
        ".config/gh": "gh",
        "xdg/rclone/conf": "rclone",
    }
    for link, target in links.items():
        world.write(f"~/{link}").unlink()
        (world.home / link).symlink_to(world.home / "dotfiles" / target)
    names = ("dotfiles/key", "dotfiles/aws", "dotfiles/gh/hosts.yml", "dotfiles/rclone", "xdg/tool/token")
    secrets = [
        world.write(f"~/{name}", SECRET) for name in (*names, "data/uv/credentials/a", "snap/firefox/logins")
    ]
    shown = {world.write(f"~/{name}", SECRET) for name in ("dotfiles/README", "data/uv/python/x")}
    editor = world.write("~/dotfiles/nvim/init.lua", SECRET)
    (world.home / ".config/nvim").symlink_to(editor.parent)
    monkeypatch.setenv("XDG_CONFIG_HOME", f"{world.home}/xdg")
    monkeypatch.setenv("XDG_DATA_HOME", f"{world.home}/data")
    seen = readable(world, *secrets, *shown, editor, workspace=workspace)
    assert seen == (shown | {editor} if workspace == "~/dotfiles" else shown)


PRIVATE_KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}"
CREDENTIALS = {
    **dict.fromkeys((".env", ".pypirc", ".netrc", "api/.dev.vars", "prod.env", "web/.env.local"), SECRET),
    **dict.fromkeys(("deploy/id_ed25519", "tls/server.key", "tls/key.pem"), PRIVATE_KEY),
    **dict.fromkeys(("deploy/id_rsa_github", "ci/AuthKey.p8", "ci/ssh_host_rsa_key"), PRIVATE_KEY),
    **dict.fromkeys((".env-prod", ".envrc.local", "config/master.key", ".streamlit/secrets.toml"), SECRET),
    "infra/terraform.tfstate": SECRET,
    "api/.npmrc": f"registry=https://me:{SECRET}@npm.test/\n",
    ".npmrc": f"registry=https://npm.test/\n//npm.test/:_authToken={SECRET}\n",
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("workspace", [".", "web"])
def test_with_a_network_the_whole_checkouts_credentials_are_hidden_and_named(world, mode, workspace):
    git(repository(world.workspace), "remote", "add", "origin", f"https://me:{SECRET}@git.test/a")
    git(world.workspace, "config", "http.extraHeader", f"Authorization: {SECRET}")
    secrets = [world.workspace / ".git/config", *(world.write(*each) for each in CREDENTIALS.items())]
    names = ("tls/cert.pem", "web/.npmrc", "web/node_modules/a/.env", "id_rsa.pub", ".env-example", "a_key")
    harmless = {world.write(name, SECRET) for name in names}
    args = {"mode": mode, "workspace": workspace, "domains": ["example.test"]}
    assert readable(world, *secrets, *harmless, **args) == harmless
    result = world.run(f"git remote get-url origin; cat {world.workspace}/.npmrc", **args)
    assert result["stdout"] == "https://git.test/a\nregistry=https://npm.test/\n", result
    assert {world.workspace / workspace / name for name in result["hidden"]} == set(secrets)


def test_a_hidden_login_survives_changes_to_gits_configuration(world):
    git(repository(world.workspace), "remote", "add", "origin", url := f"https://{SECRET}@git.test/a")
    assert "hint" not in world.rw("git remote rename origin old; git remote add new ../x", network=True)
    assert (
        git(world.workspace, "config", "--get-regexp", "url$")
        == f"remote.old.url {url}\nremote.new.url ../x\n"
    )


@pytest.mark.parametrize("workspace", [".", "web"])
def test_hide_and_expose_take_globs_and_relative_paths(world, workspace):
    repository(world.workspace)
    hidden = ("a.secret", "web/b/.c.secret", "conf/prod/x/keys", "private/a", "[id].txt", "~/notes/tax-1")
    shown = ("web/private/a", "conf/prod/x/other", "web/.env.test", "public.secret.txt", "~/.tool-a/x")
    files = {name: world.write(name, SECRET) for name in (*hidden, *shown, ".env")}
    world.settings["hide"] = ["*.secret", "conf/**/keys", "./private/a", "[id].txt", "~/notes/tax-*"]
    world.settings["expose"] = ["**/.env.test", "~/.tool-*"]
    world.rw(f"git init -q; mkdir x; ln -s {files['.env']} x/.env.test", workspace=workspace)
    # A relative path counts from the workspace too.
    expected = {files[name] for name in shown[workspace == "web" :]}
    assert readable(world, *files.values(), network=True, workspace=workspace) == expected
