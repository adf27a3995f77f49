name: Set up rocm-xtask
description: Install a pinned, checksummed xtask, and keep its caches between jobs.
inputs:
  archive:
    description: The URL or the path of an archive that scripts/dist.sh made.
    required: true
  sha256:
    description: That archive's checksum, from SHA256SUMS.
    required: true
  cache:
    description: A name for this job's caches. Jobs with one name share them, and an empty name keeps none.
    default: default
runs:
  using: composite
  steps:
    - name: Install xtask
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
      run: |
        "$GITHUB_ACTION_PATH/../../../scripts/install-archive.sh" "$ARCHIVE" "$SHA256" "$RUNNER_TEMP/xtask-bin"
        echo "$RUNNER_TEMP/xtask-bin" >> "$GITHUB_PATH"
    - name: Find the caches
      id: caches
      shell: bash
      run: |
        base=${XDG_CACHE_HOME:-$HOME/.cache}
        echo "unique=$(cat /proc/sys/kernel/random/uuid)" >> "$GITHUB_OUTPUT"
        echo "steps=$base/rocm-xtask/steps" >> "$GITHUB_OUTPUT"
        echo "compiles=$(ccache --get-config cache_dir 2>/dev/null || echo "${CCACHE_DIR:-$base/ccache}")" >> "$GITHUB_OUTPUT"
    - name: Keep the caches
      if: inputs.cache != ''
      uses: actions/cache@v4
      with:
        path: |
          ${{ steps.caches.outputs.steps }}
          ${{ steps.caches.outputs.compiles }}
        # An entry cannot change, so each job saves a new one and starts from the newest.
        key: xtask/${{ runner.arch }}/${{ inputs.cache }}/${{ steps.caches.outputs.unique }}
        restore-keys: xtask/${{ runner.arch }}/${{ inputs.cache }}/
