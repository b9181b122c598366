# This workflow has not run yet.
name: tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {system: ubuntu-latest, python: "3.11"}
          - {system: ubuntu-latest, python: "3.14"}
          - {system: macos-latest, python: "3.13"}
          - {system: windows-latest, python: "3.13"}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: The whole suite
        if: runner.os == 'Linux'
        run: env -u CI make test  # with CI set, the tests that need root would fail
      # Most other tests read /proc, fork, or mount a disk.
      - name: The portable tests
        if: runner.os != 'Linux'
        run: |
          pip install --editable . hypothesis pytest pytest-timeout
          pytest tests/core tests/storage/test_paramfile.py tests/backends/test_gpus.py -k "not script"
          pytest ${{ runner.os == 'Windows' && 'machine_tests/test_windows.py' || 'tests/processes/test_portable.py' }}
