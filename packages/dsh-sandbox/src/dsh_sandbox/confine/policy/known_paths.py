"""The tables of paths: what is private, a toolchain, a cache, hidden, protected, or never writable.

It imports nothing, so that the script read_ahead.py can load it alone.
"""

PRIVATE_FOLDERS = ("/tmp", "/var/tmp", "/run", "/dev/shm")

# What the sandbox itself offers a command.
OWN_FOLDER = "/run/dsh-sandbox"
OWN_PROGRAMS = f"{OWN_FOLDER}/bin"
INSIDE_VARIABLE = "DSH_SANDBOX"

KERNEL_TREES = ("/proc", "/sys", "/dev", "/run")
RESOLVER = "/etc/resolv.conf"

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

# All that is shown of Hermes' own folder: the skills, and the files that the user sent in a chat.
HERMES_SHOWN = (
    *("skills", "attachments", "images", "cache/documents", "cache/images", "cache/audio", "cache/videos"),
    *("composer-pastes", "document_cache", "image_cache", "audio_cache", "video_cache"),
)
HERMES_HIDDEN = ("skills/.hub",)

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

# Hidden even inside a toolchain or a folder on PATH. Every other dot-entry of HOME is hidden anyway.
CREDENTIALS = (
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".local/share/gem/credentials"),
    *(".local/share/uv/credentials", ".nvm/.npmrc", ".bun/.bunfig.toml", ".ssh", ".gnupg", ".aws"),
)

# Private although they have no dot.
HIDDEN_WITHOUT_DOT = ("snap",)
MOVED_FOLDERS = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}
# Dotfile managers fill these with symlinks. Their targets are hidden even inside the workspace.
CREDENTIAL_FOLDERS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store"),
    *(".config/gh", ".config/gcloud", ".config/glab-cli", ".config/rclone", ".config/sops"),
)
# How many levels are searched for symlinks, where that is not one.
LINK_DEPTHS = {
    ".config": 2,
    ".cache": 0,
    ".local": 0,
    ".local/share": 1,
    **dict.fromkeys(CREDENTIAL_FOLDERS, 3),
}

# Builds need these, so they are hidden only if they hold a token.
MAYBE_CREDENTIALS = (".cargo/config", ".cargo/config.toml")

# Empty, writable and discarded, for the tools that cannot do without them.
SCRATCH = (".cache", ".config", ".local", ".npm")

PNPM_STORE = ".local/share/pnpm/store"
JAVA_CACHES = (".m2", ".gradle")
# The user's may hold credentials, so a project's own start empty.
COLD_CACHES = (".cache", ".npm", ".yarn", *JAVA_CACHES)
# Each project has its own of these. All but the cold ones start from the user's.
CACHES = (*COLD_CACHES, ".cargo", "go/pkg", PNPM_STORE, ".local/share/virtualenvs")
MOVED_CACHES = {".cargo": "CARGO_HOME", "go/pkg": "GOPATH/pkg"}
# These hold packages and no credentials. Where the user has one, the project's starts from it.
WARM_CACHES = (
    *(".cache/pip", ".cache/uv", ".cache/pypoetry", ".cache/go-build", ".cache/ms-playwright"),
    *(".cache/yarn", ".cache/pnpm", ".cache/node/corepack", ".cache/node-gyp", ".npm/_cacache"),
    *(".yarn/berry/cache", ".bun/install", ".m2/repository", ".m2/wrapper", ".gradle/wrapper"),
    *(".gradle/caches/modules-2", ".local/share/hatch"),
)

# The names from here on are looked for at any depth in a workspace.
EXECUTED = frozenset({".envrc"})
EDITOR_FILES = frozenset({".husky", ".nvim.lua", ".exrc", ".dir-locals.el"})
EDITOR_FOLDERS = {
    ".vscode": frozenset({"tasks.json", "launch.json", "settings.json"}),
    ".zed": frozenset({"tasks.json", "debug.json", "settings.json"}),
    ".idea": frozenset({"workspace.xml", "runConfigurations", "watcherTasks.xml"}),
}
# `commondir` and `gitdir` say where git looks for the others.
GIT_PARTS = frozenset({"hooks", "config", "config.worktree", "commondir", "gitdir"})
GIT_DATA = frozenset({"objects", "refs", "logs", "hooks", "lfs"})
BARE_REPOSITORY = frozenset({"HEAD", "objects", "refs"})
REBASE_TODO = "rebase-merge/git-rebase-todo"

# The host executes or obeys these too, but people edit them on purpose. A change is named, and stays.
NOTED = frozenset(
    {".pre-commit-config.yaml", ".mcp.json", "opencode.json", ".aider.conf.yml", ".devcontainer.json"}
    | {"AGENTS.md", "CLAUDE.md", "GEMINI.md", "HERMES.md", ".hermes.md", ".cursorrules"}
    | {f"{dot}mise{local}.toml" for dot in ("", ".") for local in ("", ".local")}
    | {
        f"{dot}lefthook{local}.{kind}"
        for dot in ("", ".")
        for local in ("", "-local")
        for kind in ("yml", "yaml", "toml")
    }
)
NOTED_FOLDERS = {
    ".claude": frozenset({"settings.json", "settings.local.json", "hooks", "commands", "agents", "skills"}),
    ".cursor": frozenset({"mcp.json", "hooks.json", "hooks", "rules"}),
    ".codex": frozenset({"config.toml", "hooks.json"}),
    ".gemini": frozenset({"settings.json"}),
    ".hermes": frozenset({"plugins", "skills", "config.yaml"}),
    ".devcontainer": frozenset({"devcontainer.json"}),
    ".vscode": frozenset({"mcp.json"}),
}

# With a network these are hidden, by how their names end: always, or if the text shows the sign.
NPM_CONFIGS = (".npmrc", ".yarnrc.yml")
PRIVATE_KEY_SIGN = "PRIVATE KEY( BLOCK)?-----"
SECRET_SIGNS = {
    (".pem", ".key", ".p8", ".asc", "_key", "credentials.json", "service-account.json"): PRIVATE_KEY_SIGN,
    (".envrc", ".tfvars"): r"(?i)\b(?=\w*(token|secret|password|api_?key))\w+\s*=\s*[\"']?\w",
}
ALWAYS_SECRET = (
    *(".env", ".dev.vars", ".netrc", ".pypirc", ".pgpass", ".git-credentials", ".tfstate", ".tfstate.backup"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "deploy_key", ".p12", ".pfx", ".ppk", ".jks"),
    *("master.key", "secrets.toml"),
)
SECRET_ENDINGS = (
    *ALWAYS_SECRET,
    *NPM_CONFIGS,
    *(ending for endings in SECRET_SIGNS for ending in endings),
)
# And by how they begin, unless they end as a template does. A key must show its sign.
SECRET_BEGINNINGS = (".env.", ".env-", ".env_", ".env~", ".envrc.", ".dev.vars.")
KEY_BEGINNINGS = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
TEMPLATES = ("example", "sample", "template", "dist")

_NOTABLE = GIT_PARTS.union(BARE_REPOSITORY, NOTED, *EDITOR_FOLDERS.values(), *NOTED_FOLDERS.values())
_BEGINNINGS = (".", *KEY_BEGINNINGS)
# Nearly every name can be passed over by its first letter and its last three.
_INITIALS = frozenset(name[0] for name in _BEGINNINGS)
_TAILS = frozenset(name[-3:] for name in (*_NOTABLE, *SECRET_ENDINGS))
_TAIL = slice(-3, None)


def notable(names: list[str]) -> list[str]:
    """Those of a folder's names that any table above can apply to."""
    return [
        name
        for name in names
        if (name[0] in _INITIALS and name.startswith(_BEGINNINGS))
        or (name[_TAIL] in _TAILS and (name in _NOTABLE or name.endswith(SECRET_ENDINGS)))
    ]
