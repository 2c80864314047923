# Measures and comments in one job. That serves branches of this repository, but not forks or Dependabot.
name: bumpbench
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/bumpbench@main
