"""The ways in which the sandbox can get in a command's way, and what a hint says of each. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum


class Obstacle(Enum):
    """Each value is the hint's text. The names in braces are `subject`, and the keys of the tables below."""

    FILE_SIZE = (
        "The command hit the sandbox's file size limit. The operator can raise max_file_mb (now {subject})."
    )
    MEMORY = (
        "The command hit the sandbox's memory limit. The operator can raise max_memory_mb (now {subject})."
    )
    PROCESSES = (
        "The command hit the sandbox's process limit. The operator can raise max_processes (now {subject})."
    )
    PRIVATE_SPACE = (
        "The command hit the sandbox's temporary folder limit. "
        "The operator can raise max_tmpfs_mb (now {subject})."
    )
    CACHE_SIZE = (
        "This project's caches in the sandbox grew past max_cache_mb (now {subject}), so the largest were "
        "emptied. Install again what is missing. The operator can raise the limit."
    )
    PROTECTED = (
        "The sandbox keeps {subject} read-only, because the host may execute what it holds. "
        "No argument allows this; change it outside the sandbox."
    )
    GUARDED = (
        "The sandbox keeps {subject} read-only, because the user must agree to each change of it. "
        "Use {preview} and apply it, which asks them."
    )
    PUT_BACK = (
        "The sandbox undid the change to {subject}, because the host may execute or obey it. "
        "Such a file takes content only from the user's own commits. Tell the user, who can make the change."
    )
    SAVED = "What it held is in {subject}."
    NOT_PUT_BACK = (
        "The sandbox could not undo the change to {subject}, which the host may execute. Tell the user now."
    )
    GIT_SETTING = (
        "The sandbox did not keep this of git's configuration: {subject}. Only harmless keys last. "
        "Use git -c for one command, or ask the user."
    )
    GIT_STOPPED = (
        "Git would have changed {subject}, which the sandbox protects, so nothing was done. Leave it out, or "
        "use {write} with the checkout's top as {workspace}, and no network. If that fails too, ask the user."
    )
    RM_STOPPED = (
        "rm would have removed {subject}, which the sandbox protects, so nothing was done. "
        "Leave it out, or ask the user to remove it."
    )
    MASKED = (
        "The sandbox keeps the host's {subject} as it is, and shows a stand-in. "
        "It is hidden, or a change to it was undone. If git was to change it, check git status."
    )
    HIDDEN_FROM_GIT = "The sandbox hides {subject}, so git would have stored a placeholder. Leave it out."
    NOT_BASH = "A text command runs in /bin/sh, which is not bash. For bash, run it with bash -c."
    BROWSER = "Chromium's own sandbox can't start inside this one. Start it with --no-sandbox."
    SANITIZER = (
        "AddressSanitizer reserves more than the sandbox's memory limit. The operator can set "
        "max_memory_mb to 0."
    )
    LEAK_CHECK = "LeakSanitizer needs ptrace, which the sandbox refuses. Set ASAN_OPTIONS=detect_leaks=0."
    OTHER_OWNER = (
        "{subject} belongs to another user, and in the sandbox even root has only the rights "
        "that a file's mode gives. Run Hermes as the owner."
    )
    OTHER_GROUP = (
        "A preview can't change a file whose owner or group is not the user's own, as with {subject}. "
        "Use {write}, or have the user run chgrp -R on the project."
    )
    READ_ONLY = "The sandbox is read-only. Use {write} or {preview}, or write to /tmp."
    OUTSIDE_WORKSPACE = (
        "The sandbox lets a command write only to its workspace, /tmp and the package caches. Write there, "
        "or pass a {workspace} that holds the path. The operator can name more in the setting writable."
    )
    HOST_REFUSED = "The sandbox's proxy refused {subject}. Add what is needed to {domains}."
    HOST_NOT_ALLOWED = (
        "The sandbox's proxy refused {subject}. "
        "Add what is needed to {domains}, if the operator's allowed_domains include it."
    )
    CONNECTIONS = "The sandbox's proxy holds at most {subject} connections open. Run fewer downloads at once."
    PROXY_IGNORED = (
        "With {domains}, the sandbox reaches out only through HTTPS_PROXY, which this did not use."
    )
    NETWORK_FORBIDDEN = "The sandbox has no network, and the operator's setting allow_network is false."
    NO_NETWORK = "The sandbox has no network, and its own loopback. Pass {some_domains} or {network}."
    HIDDEN = "The sandbox hides {subject}. The operator can show it with the setting expose."
    PRIVATE = "The sandbox has its own {subject}. Pass its folder as {workspace}."
    PREVIEW_SPACE = (
        "The disk that holds preview {subject} is full. To free it, discard the preview, or only its large "
        "files: dsh-sandbox preview discard {subject} PATH."
    )
    FOLDER_RENAME = "A preview cannot rename a folder of the host in one step. Use mv, or {write}."
    SYSTEM_CALL = (
        "The sandbox refuses debuggers, profilers, new namespaces and gaining privileges. No argument "
        "allows them."
    )
    # Only a lasting sandbox has the rest.
    TO_REVIEW = (
        "The host may later execute or obey these changed files: {subject}. Review them; tell the user."
    )
    NEW_SANDBOX = (
        "The sandbox ended, because {subject}, and this is a new one. Its background jobs and its /tmp are "
        "gone. The project's files, the caches and the shell's variables are kept."
    )
    HELD = "Your changes to {subject}, commits included, are held until the user applies them. Work as usual."
    USER_SWITCHED = (
        "The user has switched their checkout to {subject}, so the files that you have not changed are now "
        "that branch's. Check git status, and commit only your own files, by name."
    )
    NO_PROJECT = (
        "The sandbox can't write to {subject}. To name a project, the user starts Hermes in its folder, or "
        "runs `hermes config set terminal.cwd FOLDER`, and begins a new conversation."
    )
    CREDENTIALS = "The sandbox hides the secrets in {subject}. The user can show one with the setting expose."
    PORT_IN_USE = "Port {subject} was allowed, but can't be forwarded while something else listens there."


TOOL_WORDS = {
    "write": 'mode "rw-workspace"',
    "preview": 'mode "preview"',
    "workspace": '"workspace"',
    "domains": '"domains"',
    "some_domains": '"domains": [...]',
    "network": '"network": true',
}
FLAG_WORDS = {
    "write": "--mode rw-workspace",
    "preview": "--mode preview",
    "workspace": "--workspace",
    "domains": "--domain",
    "some_domains": "--domain",
    "network": "--network",
}


@dataclass(frozen=True, slots=True)
class Hint:
    obstacle: Obstacle
    subject: str | int = ""
    """The path, the hosts or the limit concerned."""

    def text(self, words: Mapping[str, str]) -> str:
        return self.obstacle.value.format(subject=self.subject, **words)


def text(hints: Sequence[Hint], words: Mapping[str, str]) -> str | None:
    return " ".join(hint.text(words) for hint in hints) or None
