name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    # Ubuntu's own Chromium is a snap, which the tests cannot drive. As root on Debian, .ci/run installs what it needs.
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 90
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # torch without CUDA, which is several GB smaller
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
      - if: github.event_name == 'schedule'
        run: make test-all ARGS="-m long"
