# Measures and comments in one job. That serves branches of this repository, Dependabot's too, but not forks.
name: bumpbench
on: [pull_request, merge_group]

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
