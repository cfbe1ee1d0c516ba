"""What the tests of previews share: a small tree, and commands that change it in every way."""

import subprocess

from hypothesis import strategies as st

from .helpers import git, repository

START = (
    "mkdir -p d/e empty locked; echo 1 > a; echo 2 > d/a; echo 3 > d/e/a; echo 4 > locked/a; "
    "ln -s a link; ln -s ../outside out; chmod 555 locked"
)

paths = st.sampled_from(
    ["a", "b", "d", "d/a", "d/e", "d/e/a", "d/n", "empty", "link", "locked", "locked/a", "out"]
)
steps = st.one_of(
    st.builds(
        str.format,
        st.sampled_from(
            [
                *("echo x >> {0}", r"printf '\0\377' > {0}", "touch {0}", "rm -rf {0}", "mkdir -p {0}/sub"),
                *("rm -rf {0} && mkdir {0}", "rm -rf {0} && echo y > {0}", "rm -rf {0} && ln -s {1} {0}"),
                *("mkfifo {0}.pipe", "cp -a {0} {0}.copy", "test -f {0} && test ! -L {0} && ln {0} {0}.twin"),
                *(
                    "test -f {0} && mv -f {0} {1}",
                    "chmod u+w locked; rm -f locked/a; touch locked/b; chmod u-w locked",
                ),
            ]
        ),
        paths,
        paths,
    ),
    st.builds("chmod {} {}".format, st.sampled_from(["500", "755", "1777", "2711"]), paths),
    st.just("chmod 750 ."),
)


def preview(world, cmd, **args):
    result = world.run(cmd, mode="preview", **args)
    assert result.get("exit_code") == 0, result
    return result["preview"]


def act(world, action, preview_id, **args):
    return world.call(action=action, preview=preview_id, **args)


def stored(world):
    return [path.name for path in world.hermes_home.glob("dsh-sandbox/previews/*")]


def on_host(world, script):
    subprocess.run(script, shell=True, cwd=world.workspace, check=True)


def checkout(world):
    """A repository with the files a, b and c."""
    world.write("~/.gitconfig", "[user]\nname = Me\nemail = me@example.com\n[init]\ndefaultBranch = main")
    for name in "abc":
        world.write(name, f"{name}\n")
    git(repository(world.workspace), "add", ".")
    git(world.workspace, "commit", "-qm", "files")
    return world.workspace
