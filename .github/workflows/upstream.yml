name: Newest Hermes

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Let bubblewrap make user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # Not in a temporary folder, which the sandbox hides.
      - name: Install Hermes at its newest tag, with the libraries that it locks
        run: |
          git clone --filter=blob:none --no-checkout https://github.com/NousResearch/hermes-agent "$HOME/hermes-agent"
          cd "$HOME/hermes-agent"
          tag=$(git for-each-ref --sort=-creatordate --count=1 --format='%(refname:short)' 'refs/tags/v*')
          git checkout --detach "refs/tags/$tag"
          echo "Hermes $tag" >> "$GITHUB_STEP_SUMMARY"
          pip install uv
          uv sync --frozen
      - run: tools/test --hermes "$HOME/hermes-agent/.venv/bin/hermes"
