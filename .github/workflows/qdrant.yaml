name: Index on a Qdrant server

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  contract:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        qdrant: [v1.19.0, latest]  # The one in deploy/compose.yaml, and the newest.
    services:
      qdrant:
        image: qdrant/qdrant:${{ matrix.qdrant }}
        env:
          QDRANT__TELEMETRY_DISABLED: "true"
        ports:
          - 6333:6333
    env:
      STORYMARK_TEST_QDRANT_URL: http://127.0.0.1:6333
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: requirements.lock
      - name: Install
        run: pip install --requirement requirements.lock --editable .
      - name: Wait for Qdrant
        run: >-
          curl --fail --silent --show-error --retry 30 --retry-delay 1 --retry-all-errors
          "$STORYMARK_TEST_QDRANT_URL/readyz"
      - name: Test
        run: pytest --verbose tests/test_index.py
