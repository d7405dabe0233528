name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.11" }
          - { os: ubuntu-24.04, python: "3.13" }
          - { os: ubuntu-24.04-arm, python: "3.12" }
          - { os: macos-15, python: "3.12" }
          - { os: windows-2025, python: "3.12" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      # fillox/engine and fillox/schemes are links, which Git on Windows writes as text by default.
      - run: |
          git config --global core.symlinks true
          git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install 'pip>=25.1'
      - run: python -m pip install --no-cache-dir --editable . --group test
      - run: python -m fillox check
      - run: python -m pytest -n auto --dist worksteal

  torch:
    strategy:
      fail-fast: false
      matrix:
        torch: ["2.6", "2.10", newest]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make test-torch TORCH=${{ matrix.torch }}

  numba:
    strategy:
      fail-fast: false
      matrix:
        numba: ["0.63.0", newest]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: make test-numba NUMBA=${{ matrix.numba }}
