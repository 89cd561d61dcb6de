name: Release

on:
  push:
    tags: ["v*"]
  # These two build and test everything, and publish nothing.
  workflow_dispatch:
  pull_request:
    paths: [.github/workflows/release.yml, MANIFEST.in, pyproject.toml, setup.py, "src/**.h"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    if: github.event_name == 'push'
    uses: ./.github/workflows/ci.yml

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install --upgrade pip && python -m pip install --group release
      - run: python -m build --sdist && twine check --strict dist/*
      - name: Check that the tag is the version
        if: github.event_name == 'push'
        run: test -f "dist/streamcore_ml-${GITHUB_REF_NAME#v}.tar.gz"
      - run: .ci/try-install python "$PWD"/dist/*.tar.gz
      - uses: actions/upload-artifact@v6
        with:
          name: dist-sdist
          path: dist/*.tar.gz

  wheels:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: manylinux_x86_64 }
          - { runner: ubuntu-24.04, platform: musllinux_x86_64 }
          - { runner: ubuntu-24.04-arm, platform: manylinux_aarch64 }
          - { runner: ubuntu-24.04-arm, platform: musllinux_aarch64 }
          - { runner: macos-15, platform: macosx_arm64 }
          - { runner: macos-15-intel, platform: macosx_x86_64 }
          - { runner: windows-2025, platform: win_amd64 }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install --upgrade pip && python -m pip install --group release
      - run: python -m cibuildwheel --output-dir dist
        env:
          CIBW_BUILD: "*-${{ matrix.platform }}"
      - name: Check that each wheel is under 5 MB
        run: test -z "$(find dist -size +4999999c)"
      - uses: actions/upload-artifact@v6
        with:
          name: dist-${{ matrix.platform }}
          path: dist/*.whl

  publish:
    if: github.event_name == 'push'
    needs: [ci, sdist, wheels]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write # Trusted publishing: no token is stored.
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
