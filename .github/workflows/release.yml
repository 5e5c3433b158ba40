# A tag such as v0.1.0 builds, tests and packs every platform, and drafts a GitHub release with the tarballs.
# Nothing goes to the npm registry, where the name praisonai belongs to the PraisonAI project.
name: Release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  GLIBC: '2.17'
  MACOSX_DEPLOYMENT_TARGET: '11.0'

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
          - { target: aarch64-pc-windows-msvc, runner: windows-11-arm }
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: npm ci

      - name: Install zig, which links against the libc that it is told to
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install ziglang==0.17.1 cargo-zigbuild==0.24.1
          echo "$RUNNER_TEMP/zig/bin" >> "$GITHUB_PATH"

      - name: Build
        run: |
          case $TARGET in
            *-gnu) flags=(--cross-compile --target "$TARGET.$GLIBC") ;;
            *-musl) flags=(--cross-compile --target "$TARGET") ;;
            *) flags=(--target "$TARGET") ;;
          esac
          npm run build:addon -- --release "${flags[@]}" -- --locked
          npm run build:js

      - name: Check that no symbol needs a newer glibc
        if: endsWith(matrix.target, '-gnu')
        run: |
          newest=$(readelf --version-info dist/*.node | grep -oP 'GLIBC_\K[\d.]+' | sort -V | tail -n 1)
          printf '%s\n' "$newest" "$GLIBC" | sort -V --check

      - name: Install from tarballs and run a team
        if: ${{ !endsWith(matrix.target, '-musl') }}
        run: node --test .ci/install/tarballs.test.mjs

      - name: Install from tarballs and run a team, on Alpine
        if: endsWith(matrix.target, '-musl')
        run: docker run --rm -v "$PWD:/clone:ro" -w /clone node:22-alpine node --test .ci/install/tarballs.test.mjs

      - name: Test paths, locks and open files
        if: runner.os != 'Linux'
        run: node --test __test__/package/platforms.test.mjs

      - name: Run the whole JavaScript suite
        if: endsWith(matrix.target, '-gnu')
        run: npm run test:js

      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.target }}
          path: dist/*.node
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          merge-multiple: true
          path: dist
      - run: npm ci && npm run build:js
      - name: Pack
        run: |
          tag=v$(node -p 'require("./package.json").version')
          if [[ $GITHUB_REF_TYPE == tag && $GITHUB_REF_NAME != "$tag" ]]; then
            echo "The tag is $GITHUB_REF_NAME, but package.json says $tag." >&2
            exit 1
          fi
          npm run tarballs -- --all --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$tag"
          cd release
          sha256sum -- *.tgz > SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: tarballs
          path: release

  draft:
    if: github.ref_type == 'tag'
    needs: pack
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: tarballs
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
