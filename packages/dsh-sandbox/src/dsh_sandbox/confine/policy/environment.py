"""Choose the variables that a command sees. No I/O."""

import re
from fnmatch import fnmatchcase

from ...settings import Settings
from ..request import Machine
from .known_paths import PNPM_STORE, TOOLCHAIN_VARIABLES
from .model import Variables

_ALLOWED = frozenset(
    """
    PATH USER LOGNAME SHELL TERM TZ LANG LANGUAGE NO_COLOR CI SOURCE_DATE_EPOCH
    LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME LOCALE_ARCHIVE
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
    CONDA_DEFAULT_ENV PYENV_VERSION PYTHONPATH PYTHONUTF8 NVM_BIN NODE_PATH VOLTA_HOME PNPM_HOME BUN_INSTALL
    RUSTUP_TOOLCHAIN GOPATH GOMODCACHE GOTOOLCHAIN SDKMAN_DIR GEM_HOME GEM_PATH RBENV_ROOT RBENV_VERSION
    DOTNET_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR HERMES_KANBAN_WORKSPACE
    CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH
    PIP_INDEX_URL UV_DEFAULT_INDEX UV_INDEX_URL NPM_CONFIG_REGISTRY npm_config_registry GOPROXY
    """.split()  # noqa: SIM905 - a list would take eighty lines
).union(TOOLCHAIN_VARIABLES)
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
NO_PROXY_VARIABLES = ("no_proxy", "NO_PROXY")
_URL_WITH_LOGIN = re.compile(r"(^|://)[^/\s:]*:[^/\s]*@|://[^/\s]*@")


def variables(workspace: str, machine: Machine, settings: Settings, *, shared_network: bool) -> Variables:
    allowed = _ALLOWED.union(PROXY_VARIABLES, NO_PROXY_VARIABLES) if shared_network else _ALLOWED
    chosen = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": next(iter(machine.homes), "/tmp")}
    for name, value in machine.environ.items():
        if (name in allowed and not _URL_WITH_LOGIN.search(value)) or any(
            fnmatchcase(name, pattern) for pattern in settings.env_passthrough
        ):
            chosen[name] = value
    if settings.caches:
        # A cache is another mount than the workspace, so uv can't link from it, and pnpm would pass it over.
        store = f"{chosen['HOME']}/{PNPM_STORE}"
        chosen = {"UV_LINK_MODE": "copy", "pnpm_config_store_dir": store} | chosen
    if workspace == "/tmp":
        chosen["TMPDIR"] = "/var/tmp"  # /tmp is then the host's, and read-only.
    return tuple(chosen.items())


def upstream_proxy(machine: Machine) -> Variables:
    names = (*PROXY_VARIABLES, *NO_PROXY_VARIABLES)
    return tuple((name, machine.environ[name]) for name in names if name in machine.environ)
