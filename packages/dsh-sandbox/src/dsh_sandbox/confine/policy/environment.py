"""Choose the variables that a command sees. No I/O."""

import re
from fnmatch import fnmatchcase

from .. import domains
from .places import TOOLCHAIN_VARIABLES
from .policy import Plan

PROXY_PORT = 61080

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
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_NO_PROXY_VARIABLES = ("no_proxy", "NO_PROXY")
_URL_WITH_LOGIN = re.compile(r"(^|://)[^/\s]*:[^/\s]*@|://[^/\s]*@")


def variables(plan: Plan) -> dict[str, str]:
    allowed = _ALLOWED.union(_PROXY_VARIABLES, _NO_PROXY_VARIABLES) if plan.network.shared else _ALLOWED
    chosen = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": next(iter(plan.machine.homes), "/tmp")}
    for name, value in plan.machine.environ.items():
        if (name in allowed and not _URL_WITH_LOGIN.search(value)) or any(
            fnmatchcase(name, pattern) for pattern in plan.settings.env_passthrough
        ):
            chosen[name] = value
    chosen["PWD"] = plan.request.cwd
    if plan.request.workspace == "/tmp":
        chosen["TMPDIR"] = "/var/tmp"  # /tmp is then the host's, and read-only.
    if plan.network.domains:
        chosen |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{PROXY_PORT}")
        # Loopback means the sandbox's own, unless the list asks for the host's.
        own = [
            host
            for host in ("localhost", "127.0.0.1", "::1")
            if not domains.covers(plan.network.domains, host)
        ]
        chosen |= dict.fromkeys(_NO_PROXY_VARIABLES, ",".join(own))
    return chosen | dict(plan.request.env)
