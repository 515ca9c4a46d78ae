name: Release

# A tag publishes. A run started by hand builds and tests the same executables, and publishes nothing.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      TOUBA_BIN: dist/touba-${{ matrix.target }}${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - run: deno install --frozen
      - run: deno task compile "$TARGET"
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: '"$TOUBA_BIN" version | grep -F "touba ${GITHUB_REF_NAME#v} "'
      - name: Install the OS sandbox
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Try each fence
        run: '"$TOUBA_BIN" doctor'
      - name: Take a new project to a locked run
        run: |
          touba=$PWD/$TOUBA_BIN
          cd "$(mktemp -d)"
          "$touba" init
          "$touba" prepare --mode write
          "$touba" test
          "$touba" supply-chain generate --project .
          "$touba" supply-chain approve --project . --by release-workflow
          "$touba" run --project . --profile prod
      - name: Run every test against the executable
        if: runner.os == 'Linux'
        run: deno task test
      # The tests themselves use a POSIX shell, modes and signals, so Windows has only the two steps above.
      - name: Run the end-to-end tests that need no OS sandbox against the executable
        if: runner.os == 'macOS'
        run: deno test -A --no-check --parallel tests/cli tests/project tests/lock tests/runtime tests/sandbox
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/touba-*
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: [ci, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum -c ./*.sha256
      - run: gh release create "$GITHUB_REF_NAME" ./touba-* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
