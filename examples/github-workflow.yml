# Copy this to .github/workflows/, and set the repository's variables SECORACLE_GIT and
# SECORACLE_REV to the address of secoracle's repository and to one of its commits.
name: secoracle

on: pull_request

permissions:
  contents: read
  actions: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          # The merge base needs the history.
          fetch-depth: 0
          persist-credentials: false

      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/secoracle
          key: secoracle-${{ runner.os }}-${{ vars.SECORACLE_REV }}

      - name: Install
        if: steps.cache.outputs.cache-hit != 'true'
        # Outside the checkout, so that the change's own Cargo settings do not apply.
        working-directory: ${{ runner.temp }}
        env:
          SECORACLE_GIT: ${{ vars.SECORACLE_GIT }}
          SECORACLE_REV: ${{ vars.SECORACLE_REV }}
        run: cargo install --locked --git "$SECORACLE_GIT" --rev "$SECORACLE_REV" secoracle

      # The verdict waits for the last step, so that the findings are uploaded first.
      - id: check
        name: Check the change
        run: |
          status=0
          secoracle check . --base "origin/$GITHUB_BASE_REF..." --format sarif > "$RUNNER_TEMP/secoracle.sarif" || status=$?
          echo "status=$status" >> "$GITHUB_OUTPUT"
          test "$status" != 2

      - uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/secoracle.sarif
          category: secoracle

      - name: Fail unless it is safe
        if: steps.check.outputs.status != '0'
        run: |
          jq '.runs[0].properties | {verdict, reason}' "$RUNNER_TEMP/secoracle.sarif"
          exit 1
