name: release
on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check that the tag names the crate's version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Build the wheel and the archive
        id: dist
        run: |
          scripts/dist.sh
          read -r sha256 archive < <(grep --fixed-strings .tar.gz target/dist/SHA256SUMS)
          echo "sha256=$sha256" >> "$GITHUB_OUTPUT"
          echo "archive=target/dist/$archive" >> "$GITHUB_OUTPUT"
      - name: Install the archive as users do
        uses: ./.github/actions/setup
        with:
          archive: ${{ steps.dist.outputs.archive }}
          sha256: ${{ steps.dist.outputs.sha256 }}
          cache: ""
      - run: xtask check headers tests/fixtures
      - name: Publish them
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/dist/*
