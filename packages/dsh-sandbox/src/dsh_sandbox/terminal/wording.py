"""What hints say in a lasting sandbox, where no argument widens anything and only a person can. No I/O."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from ..confine.obstacles import Hint, Obstacle

_ASK_FOR_HOSTS = (
    "The sandbox has no access to {subject}. If the task needs that, ask the user with {allow_domains}."
)
_ASK_FOR_A_FOLDER = "To write elsewhere, ask the user with {allow_paths}."
_NO_ROUTE = (
    "The sandbox has its own loopback, and reaches out only through HTTPS_PROXY, to hosts that the user "
    "allowed. Ask for one with {allow_domains}. For a server on the user's machine, ask for localhost:PORT."
)
_TEXTS = {
    Obstacle.HOST_REFUSED: _ASK_FOR_HOSTS,
    Obstacle.HOST_NOT_ALLOWED: _ASK_FOR_HOSTS,
    Obstacle.NO_NETWORK: _NO_ROUTE,
    Obstacle.PROXY_IGNORED: _NO_ROUTE,
    Obstacle.READ_ONLY: f"The sandbox is read-only, except for its own /tmp. {_ASK_FOR_A_FOLDER}",
    Obstacle.OUTSIDE_WORKSPACE: (
        f"The sandbox can write only to the project, its own /tmp and the package caches. {_ASK_FOR_A_FOLDER}"
    ),
    Obstacle.PRIVATE: "The sandbox has its own {subject}. Ask the user to put that into the project.",
    Obstacle.PROTECTED: (
        "The sandbox keeps {subject} read-only, because the host may execute what it holds. "
        "Tell the user what to change there."
    ),
    Obstacle.GUARDED: (
        "The sandbox keeps {subject} read-only, because the user must agree to each change of it. "
        "Use patch or write_file, which ask them."
    ),
    Obstacle.GIT_STOPPED: (
        "Git would have changed {subject}, which the sandbox protects, so nothing was done. Run git "
        "itself in the foreground, not from a script. If that fails too, ask the user."
    ),
    Obstacle.FOLDER_RENAME: (
        "While changes are held, a folder of the user's can't be renamed in one step. Use plain mv, which "
        "copies it, and then git add -A."
    ),
    Obstacle.OTHER_GROUP: (
        "While changes are held, a file whose owner or group is not the user's own can't change, as with "
        "{subject}. Have the user run chgrp -R on the project."
    ),
}
_FOR_THE_LOG = {
    Obstacle.NO_NETWORK: "the network",
    Obstacle.PROXY_IGNORED: "the network",
    Obstacle.NETWORK_FORBIDDEN: "the network",
    Obstacle.OUTSIDE_WORKSPACE: "a write outside the project",
    Obstacle.SYSTEM_CALL: "a system call",
    **dict.fromkeys((Obstacle.PROTECTED, Obstacle.GUARDED, Obstacle.GIT_STOPPED), "a change to {subject}"),
    Obstacle.RM_STOPPED: "the removal of {subject}",
    **dict.fromkeys((Obstacle.MASKED, Obstacle.HIDDEN, Obstacle.HIDDEN_FROM_GIT), "access to {subject}"),
}


def for_the_log(hint: Hint) -> str:
    """What was refused, if the hint is about a refusal."""
    return _FOR_THE_LOG.get(hint.obstacle, "").format(subject=hint.subject)


def text(hints: Iterable[Hint], hosts: Sequence[str], call: Callable[[Mapping[str, object]], str]) -> str:
    """`hosts` were refused. `call` says how to call the sandbox tool with some arguments."""
    hints = dict.fromkeys(hints)
    servers = [str(each.subject) for each in hints if each.subject and _TEXTS.get(each.obstacle) is _NO_ROUTE]
    words = {
        "allow_domains": call({"action": "allow", "domains": [*hosts, *servers] or ["HOST"]}),
        "allow_paths": call({"action": "allow", "paths": ["FOLDER"]}),
    }
    return " ".join(
        _TEXTS.get(each.obstacle, each.obstacle.value).format(subject=each.subject, **words) for each in hints
    )
