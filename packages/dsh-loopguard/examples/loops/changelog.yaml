goal: Give CHANGELOG.md an "Unreleased" section for the commits since the last tag.
criteria:
  - Each entry is one line that a user would understand.
checks:
  - grep -q Unreleased CHANGELOG.md
max_attempts: 2
