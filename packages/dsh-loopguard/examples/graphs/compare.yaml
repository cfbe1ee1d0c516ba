workflow: compare
nodes:
  sqlite:
    task: Find SQLite's limits on concurrent writers. Cite its documentation.
    output: sqlite.json
    output_schema: &findings
      type: object
      required: [claims]
      properties:
        claims: {type: array, minItems: 1}
  postgres:
    task: Find PostgreSQL's limits on concurrent writers. Cite its documentation.
    output: postgres.json
    output_schema: *findings
  merge:
    kind: reduce
    depends_on: [sqlite, postgres]
    command: cat {inputs} > {output}
    output: claims.txt
  verify:
    kind: verifier
    depends_on: [merge]
    task: Check each claim against its source.
    output: verdict.md
    output_contract: One line for each claim, starting with HOLDS or FAILS.
    checks:
      - grep -q '^HOLDS' {output}
      - "! grep -q '^FAILS' {output}"
