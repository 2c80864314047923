name: bumpbench
description: Say what a pull request's dependency change does to speed, and which package did it.

inputs:
  arguments:
    description: More arguments for `bumpbench pr`, such as `-b bench.py`. A bumpbench.toml needs none.
    default: ""
  base:
    description: What the pull request goes into.
    default: ${{ github.event.pull_request.base.sha }}
  check:
    description: Fail if something is slower, or its output differs.
    default: "true"
  comment:
    description: Post the report. Pull requests from forks and Dependabot cannot, with their read-only token.
    default: "true"
  measure:
    description: Set to false to post a run folder that another job made.
    default: "true"
  out:
    description: The run folder.
    default: ${{ runner.temp }}/bumpbench
  token:
    description: Only the step that posts is given it.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install bumpbench
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/bumpbench-tool"
        "$RUNNER_TEMP/bumpbench-tool/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[conda]"

    - name: Measure
      if: inputs.measure == 'true'
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        BASE: ${{ inputs.base }}
        CHECK: ${{ inputs.check == 'true' && '--check' || '' }}
        OUT: ${{ inputs.out }}
      # xargs splits the arguments as a shell would, and runs nothing that is in them.
      run: |
        mapfile -d '' words < <(printf '%s' "$ARGUMENTS" | xargs --no-run-if-empty printf '%s\0')
        "$RUNNER_TEMP/bumpbench-tool/bin/bumpbench" pr --base "$BASE" --out "$OUT" ${CHECK:+"$CHECK"} "${words[@]}"

    - name: Comment
      if: ${{ !cancelled() && inputs.comment == 'true' }}
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        OUT: ${{ inputs.out }}
      run: |
        if [ -f "$OUT/report.json" ]; then
          "$RUNNER_TEMP/bumpbench-tool/bin/bumpbench" comment "$OUT"
        fi
