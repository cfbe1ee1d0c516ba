# A Hermes with the three plugins, for HERMES_BACKEND=docker. The build context is the repository.
FROM python:3.12-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap chromium git nodejs npm openssh-client ripgrep \
    && rm -rf /var/lib/apt/lists/* \
    && npm install --global agent-browser@0.26

COPY packages /src/packages
COPY skills /src/skills
RUN pip install --no-cache-dir hermes-agent==0.19.0 \
    /src/packages/dsh-lsp /src/packages/dsh-sandbox /src/packages/dsh-loopguard

RUN useradd --create-home hermes
USER hermes
CMD ["sleep", "infinity"]
