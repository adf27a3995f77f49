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
    - name: Name the cache
      if: inputs.cache != ''
      shell: bash
      env:
        FAMILY: xtask/${{ runner.arch }}/${{ inputs.cache }}/
      run: |
        # An entry cannot change, so each job saves a new one and starts from the newest.
        {
          echo "XTASK_CACHE_KEY=${FAMILY//$'\n'/}$(cat /proc/sys/kernel/random/uuid)"
          echo "XTASK_CACHE_PATH=${XDG_CACHE_HOME:-$HOME/.cache}/rocm-xtask/steps"
        } >> "$GITHUB_ENV"
    - name: Keep the cache
      if: inputs.cache != ''
      uses: actions/cache@v6
      with:
        path: ${{ env.XTASK_CACHE_PATH }}
        key: ${{ env.XTASK_CACHE_KEY }}
        restore-keys: xtask/${{ runner.arch }}/${{ inputs.cache }}/
