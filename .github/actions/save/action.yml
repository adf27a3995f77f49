name: Save rocm-xtask's cache
description: Keep what a failed job has compiled. The setup action saves its cache only when the job succeeds.
runs:
  using: composite
  steps:
    - if: ${{ always() && env.XTASK_CACHE_KEY != '' }}
      uses: actions/cache/save@v6
      with:
        path: ${{ env.XTASK_CACHE_PATH }}
        key: ${{ env.XTASK_CACHE_KEY }}
