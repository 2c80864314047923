# Posts what bumpbench-measure.yml found. It may write to pull requests, so it runs none of their code.
name: bumpbench comment
on:
  workflow_run:
    workflows: [bumpbench measure]
    types: [completed]

permissions:
  actions: read
  pull-requests: write

jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v6
        with:
          # With a pattern, it is no error that a job which ended early left nothing.
          pattern: bumpbench
          merge-multiple: true
          path: ${{ runner.temp }}/bumpbench
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/bumpbench@main
        with:
          measure: "false"
