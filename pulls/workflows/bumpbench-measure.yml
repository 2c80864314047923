# Runs the pull request's code, with a read-only token. bumpbench-comment.yml posts the result.
name: bumpbench measure
on: [pull_request, merge_group]

permissions:
  contents: read

jobs:
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/bumpbench@main
        with:
          comment: "false"
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: bumpbench
          path: ${{ runner.temp }}/bumpbench
          if-no-files-found: ignore
