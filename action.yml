name: ptxlint
description: Check PTX with no CUDA toolkit or GPU, and annotate the pull request

inputs:
  paths:
    description: The files and folders to check, one to a line
    default: .
  fail-on:
    description: The least severity that fails the step, error or warning
    default: error
  baseline:
    description: A file from --write-baseline, whose findings are not reported
    default: ""
  sarif:
    description: A file to write SARIF to as well
    default: ""
  args:
    description: Further flags, separated by spaces
    default: ""

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find Cargo.toml Cargo.lock build.rs grammar src -type f | sort | xargs cat | git hash-object --stdin)
        echo "hash=$hash" >> "$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/ptxlint
        key: ptxlint-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}

    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        cargo install --locked --path . --root "$RUNNER_TEMP/ptxlint"

    # Saved before the check, so that a run that fails also keeps its build.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/ptxlint
        key: ${{ steps.cache.outputs.cache-primary-key }}

    # Inputs arrive as variables, so that no path is ever read as shell code.
    - shell: bash
      env:
        PTXLINT: ${{ runner.temp }}/ptxlint/bin/ptxlint
        PATHS: ${{ inputs.paths }}
        FAIL_ON: ${{ inputs.fail-on }}
        BASELINE: ${{ inputs.baseline }}
        SARIF: ${{ inputs.sarif }}
        ARGS: ${{ inputs.args }}
      run: |
        if [[ -n "${GITHUB_PATH:-}" ]]; then dirname "$PTXLINT" >> "$GITHUB_PATH"; fi
        read -r -a arguments <<< "${ARGS//$'\n'/ }"
        arguments+=(--fail-on "$FAIL_ON")
        if [[ -n "$BASELINE" ]]; then arguments+=(--baseline "$BASELINE"); fi
        arguments+=(--)
        while IFS= read -r path; do
          if [[ -n "$path" ]]; then arguments+=("$path"); fi
        done <<< "$PATHS"
        if [[ -n "$SARIF" ]]; then
          # The run below has the same findings, and decides the step.
          "$PTXLINT" check --format sarif "${arguments[@]}" > "$SARIF" || true
        fi
        "$PTXLINT" check --format github "${arguments[@]}"
