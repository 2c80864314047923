name: bumpbench
description: Say what a pull request's dependency change does to speed, and which package did it.

inputs:
  arguments:
    description: More arguments for `bumpbench pr`, such as `-b bench.py`. A project with tests or a bumpbench.toml needs none. For `watch`, FILE too.
    default: ""
  install:
    description: How the project installs itself, such as `make install`. Most projects need none.
    default: ""
  prepare:
    description: Runs in each side's copy before its tests, such as `alembic upgrade head`.
    default: ""
  test-command:
    description: How the project runs its tests, where that is not found.
    default: ""
  env:
    description: The names of variables that look like credentials and that the tests need, such as `SECRET_KEY DB_PASSWORD`.
    default: ""
  base:
    description: What the pull request or the merge queue's group goes into.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  check:
    description: Fail unless the run is green. Then nothing is slower, broken or leaking, and a slowdown is ruled out.
    default: "true"
  strict:
    description: Also fail unless every comparison rules out a slowdown beyond its threshold.
    default: "false"
  comment:
    description: Post the report. The workflow's `permissions` must let it write to pull requests, which a fork's never can.
    default: "true"
  measure:
    description: Set to false to post a run folder that another job made.
    default: "true"
  out:
    description: The run folder.
    default: ${{ runner.temp }}/bumpbench
  history:
    description: A history folder. With it, `bumpbench watch` runs in place of `pr`, and the report goes into an issue.
    default: ""
  working-directory:
    description: The project's folder within the repository.
    default: .
  token:
    description: Only the step that posts is given it.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install bumpbench
      shell: bash
      run: |
        # The job may have put the project's own, older Python first.
        for python in python3 /usr/bin/python3 "$RUNNER_TOOL_CACHE"/Python/3.*/*/bin/python3; do
          "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        "$python" -m venv "$RUNNER_TEMP/bumpbench-tool"
        "$RUNNER_TEMP/bumpbench-tool/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[conda]"

    - name: Measure
      if: inputs.measure == 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        BASE: ${{ inputs.base }}
        CHECK: ${{ inputs.check == 'true' && '--check' || '' }}
        STRICT: ${{ inputs.strict == 'true' && '--strict' || '' }}
        HISTORY: ${{ inputs.history }}
        BUMPBENCH_INSTALL: ${{ inputs.install }}
        BUMPBENCH_PREPARE: ${{ inputs.prepare }}
        BUMPBENCH_TEST_COMMAND: ${{ inputs.test-command }}
        BUMPBENCH_ENV: ${{ inputs.env }}
        OUT: ${{ inputs.out }}
        PULL_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        # The checkout merges the branch into the newest base, which may have moved on since the event's base.sha.
        if [ "$BASE" = "$PULL_BASE" ] && merged=$(git rev-parse --quiet --verify 'HEAD^2') && [ "$merged" = "$PULL_HEAD" ]; then
          BASE=$(git rev-parse 'HEAD^1')
        fi
        # xargs splits the arguments as a shell would, and runs nothing that is in them.
        mapfile -d '' words < <(printf '%s' "$ARGUMENTS" | xargs --no-run-if-empty printf '%s\0')
        words=(${BUMPBENCH_PREPARE:+"--prepare=$BUMPBENCH_PREPARE"} ${BUMPBENCH_TEST_COMMAND:+"--test-command=$BUMPBENCH_TEST_COMMAND"} "${words[@]}")
        for name in ${BUMPBENCH_ENV//,/ }; do
          words=("--env=$name" "${words[@]}")
        done
        # The tests get the job's variables, and none of this step's.
        export -n ARGUMENTS BASE CHECK STRICT HISTORY OUT PULL_BASE PULL_HEAD BUMPBENCH_{INSTALL,PREPARE,TEST_COMMAND,ENV}
        if [ -n "$HISTORY" ]; then
          exec "$RUNNER_TEMP/bumpbench-tool/bin/bumpbench" watch --history "$HISTORY" --out "$OUT" ${CHECK:+"$CHECK"} ${STRICT:+"$STRICT"} "${words[@]}"
        fi
        "$RUNNER_TEMP/bumpbench-tool/bin/bumpbench" pr ${BASE:+"--base=$BASE"} ${BUMPBENCH_INSTALL:+"--install=$BUMPBENCH_INSTALL"} --out "$OUT" ${CHECK:+"$CHECK"} ${STRICT:+"$STRICT"} "${words[@]}"
        if [ ! -f "$OUT/report.json" ]; then
          mkdir -p "$OUT"
          echo "No dependency change." > "$OUT/no-change.txt"
        fi

    - name: Comment
      if: ${{ !cancelled() && inputs.comment == 'true' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        HISTORY: ${{ inputs.history }}
        OUT: ${{ inputs.out }}
      run: |
        if [ -n "$HISTORY" ]; then
          if [ -f "$HISTORY/history.json" ]; then
            "$RUNNER_TEMP/bumpbench-tool/bin/bumpbench" comment "$HISTORY"
          fi
        elif [ "$GITHUB_EVENT_NAME" = merge_group ] || [ "$GITHUB_EVENT_NAME" = push ]; then
          echo "This event has no pull request to comment on. The report is in the job's summary."
        elif [ -f "$OUT/report.json" ]; then
          "$RUNNER_TEMP/bumpbench-tool/bin/bumpbench" comment "$OUT"
        elif [ -f "$OUT/no-change.txt" ]; then
          "$RUNNER_TEMP/bumpbench-tool/bin/bumpbench" comment "$OUT" --withdrawn
        fi
