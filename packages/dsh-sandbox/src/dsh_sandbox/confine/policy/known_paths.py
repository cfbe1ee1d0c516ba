"""What is known about the places on a Linux machine, and a few questions to ask of a path."""

import os
import shutil
from collections.abc import Iterable, Iterator

PRIVATE_FOLDERS = ("/tmp", "/var/tmp", "/run", "/dev/shm")

# Never a writable workspace, nor is anything below them.
SYSTEM_TREES = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/nix", "/proc", "/run"),
    *("/sbin", "/snap", "/sys", "/usr", "/var/cache", "/var/lib", "/var/log", "/var/spool"),
)
# Never a writable workspace, but projects live below them.
SYSTEM_FOLDERS = (
    *("/", "/dev/shm", "/home", "/media", "/mnt", "/opt", "/root", "/run/media", "/srv", "/tmp"),
    *("/usr/local/src", "/usr/src", "/var", "/var/tmp"),
)

# Programs and libraries that some distributions keep under /run.
SYSTEM_TOOLCHAINS = ("/run/current-system", "/run/opengl-driver")

# Each names a toolchain or a store of certificates, wherever the user keeps it.
TOOLCHAIN_VARIABLES = (
    *(
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "PYENV_ROOT",
        "NVM_DIR",
        "CARGO_HOME",
        "RUSTUP_HOME",
        "GOROOT",
        "JAVA_HOME",
    ),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "PIP_CERT"),
)

# Each moves credentials out of their usual dot-entry.
CREDENTIAL_VARIABLES = (
    *("GNUPGHOME", "KUBECONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR", "NETRC", "PGPASSFILE"),
    *("AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
)

# Root owns the secrets in here, and so can read them even without capabilities. It gets to see only what
# other users may read, and none of these subfolders, in which a new key can appear at any time.
SYSTEM_CONFIG = "/etc"
SYSTEM_KEY_FOLDERS = ("ssh", "ssl/private")
MANAGED_HERMES = "/etc/hermes"

# The paths from here on are relative to HOME.
TOOLCHAINS = (
    *(".pyenv", ".virtualenvs", ".venv", ".venvs", ".conda/envs", ".pixi", ".rye", ".local/pipx"),
    *(".local/bin", ".local/lib", ".local/share/uv", ".local/share/pipx", ".local/share/virtualenvs"),
    *(".local/share/hatch", ".cache/pypoetry/virtualenvs", ".cache/ms-playwright"),
    *(".nvm", ".volta", ".fnm", ".nodenv", ".bun", ".deno", ".local/share/fnm", ".local/share/pnpm"),
    *(".cargo", ".rustup", ".goenv", ".rbenv", ".rvm", ".gem", ".local/share/gem"),
    *(".sdkman", ".jdks", ".m2/repository", ".m2/wrapper", ".ghcup", ".opam", ".elan", ".juliaup"),
    *(".asdf", ".tool-versions", ".local/share/mise", ".nix-profile", ".linuxbrew"),
    *(".config/git/ignore", ".config/git/attributes"),
)

# Hidden even inside a toolchain or a folder on PATH.
CREDENTIALS = (
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".local/share/gem/credentials"),
    *(".local/share/uv/credentials", ".nvm/.npmrc", ".bun/.bunfig.toml", ".ssh", ".gnupg", ".aws"),
)

# Builds need these, so they are hidden only if they hold a token.
MAYBE_CREDENTIALS = (".cargo/config", ".cargo/config.toml")

# Empty, writable and discarded, for the tools that cannot do without them.
SCRATCH = (".cache", ".config", ".local", ".npm")


def within(path: str, folder: str) -> bool:
    """Whether a normalised path is the folder or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def within_any(path: str, folders: Iterable[str]) -> bool:
    return any(within(path, folder) for folder in folders)


def upwards(path: str) -> Iterator[str]:
    """An absolute path, then each folder above it."""
    while path != "/":
        yield path
        path = path[: path.rindex("/")] or "/"
    yield "/"


def resolve(path: str) -> str | None:
    """Where a path leads, or None if nowhere. The kernel answers ten times faster than realpath does."""
    if not os.access(path, os.F_OK):
        return None
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return None
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def is_system(path: str) -> bool:
    nearest = next(p for p in upwards(path) if p in SYSTEM_TREES or p in SYSTEM_FOLDERS)
    return nearest == path or nearest in SYSTEM_TREES


def system_program(name: str) -> str | None:
    """Find a program without PATH, which may name a folder that an earlier command could write to."""
    return shutil.which(name, path="/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin")
