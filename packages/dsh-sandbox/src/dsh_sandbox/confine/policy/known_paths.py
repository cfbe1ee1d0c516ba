"""The tables of paths: what is private, what is a toolchain, what is hidden, and what is never writable."""

PRIVATE_FOLDERS = ("/tmp", "/var/tmp", "/run", "/dev/shm")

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
    *("document_cache", "image_cache", "audio_cache", "video_cache"),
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

# Builds need these, so they are hidden only if they hold a token.
MAYBE_CREDENTIALS = (".cargo/config", ".cargo/config.toml")

# Empty, writable and discarded, for the tools that cannot do without them.
SCRATCH = (".cache", ".config", ".local", ".npm")

PNPM_STORE = ".local/share/pnpm/store"
# The user's may hold credentials, so a project's own start empty.
COLD_CACHES = (".cache", ".npm", ".m2", ".gradle", ".yarn")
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
