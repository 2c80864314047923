# Measures the newest releases against the pinned ones. The history is kept in the branch bumpbench-history.
name: bumpbench nightly
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

concurrency: bumpbench-nightly

jobs:
  # It runs releases that nobody has looked at yet, so it has no token that can write.
  measure:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Read the history
        shell: bash
        run: |
          mkdir -p "$RUNNER_TEMP/history"
          if git rev-parse --quiet --verify origin/bumpbench-history; then
            git archive origin/bumpbench-history | tar -x -C "$RUNNER_TEMP/history"
          fi
      - uses: OWNER/bumpbench@main
        with:
          arguments: bumpbench.toml --budget 20m
          history: ${{ runner.temp }}/history
          comment: "false"
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: bumpbench-history
          path: ${{ runner.temp }}/history
          if-no-files-found: ignore
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: bumpbench-runs
          path: ${{ runner.temp }}/bumpbench
          if-no-files-found: ignore

  publish:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      issues: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v6
        with:
          # With a pattern, it is no error that a job which ended early left nothing.
          pattern: bumpbench-history
          merge-multiple: true
          path: ${{ runner.temp }}/history
      - name: Keep the history
        shell: bash
        run: |
          [ -f "$RUNNER_TEMP/history/history.json" ] || exit 0
          export GIT_INDEX_FILE="$RUNNER_TEMP/history-index" GIT_DIR="$PWD/.git"
          parent=$(git rev-parse --quiet --verify origin/bumpbench-history || true)
          git read-tree "${parent:---empty}"
          cd "$RUNNER_TEMP/history"
          for name in history.json nights report.md report.html trends; do
            if [ -e "$name" ]; then git --work-tree=. add --ignore-removal --force "$name"; fi
          done
          commit=$(git -c user.name=bumpbench -c user.email=bumpbench@users.noreply.github.com \
            commit-tree ${parent:+-p "$parent"} -m "Add a night" "$(git write-tree)")
          git push origin "$commit:refs/heads/bumpbench-history"
      - uses: OWNER/bumpbench@main
        if: ${{ !cancelled() }}
        with:
          history: ${{ runner.temp }}/history
          measure: "false"
