# Copy to $HERMES_HOME/loops/, then, in your project: dsh-loopguard loop run green-tests
goal: Make the test suite pass.
criteria:
  - No test is deleted, skipped or weakened.
  - The fix is the smallest that removes the cause.
checks:
  - python -m pytest -q
protect:
  - tests/
  - test_*.py
  - conftest.py
max_attempts: 3
