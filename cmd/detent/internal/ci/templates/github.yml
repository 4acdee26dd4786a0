# Written by "detent ci github". Edit it freely; what each event runs is in detent.toml.
name: detent

on:
  pull_request:
  merge_group:
  push:
    branches: [<< quote .Branch >>]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
<<- if ne .Dir "." >>

defaults:
  run:
    working-directory: << quote .Dir >>
<<- end >>

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [<< range $i := .Shards >><< if $i >>, << end >><< next $i >><< end >>]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: << quote .Go >>
          cache: false
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/detent
            ~/.cache/go-build
            ~/go/pkg/mod
          key: detent-${{ matrix.shard }}-${{ github.sha }}
          restore-keys: detent-${{ matrix.shard }}-
      - run: << quote .Install >>
<<- range .Setup >>
      - run: << quote . >>
<<- end >>
      - run: detent test -shard ${{ matrix.shard }}/<< .Shards >> << .Selection >>
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: detent-shard-${{ matrix.shard }}
          path: |
            << path ".detent/results" >>
            << path ".detent/artifacts" >>
          include-hidden-files: true
          overwrite: true

  # Make this the required check: it fails if a test failed, ran twice or never ran.
  merge:
    needs: test
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-go@v6
        with:
          go-version: << quote .Go >>
          cache-dependency-path: "**/go.sum"
      - run: << quote .Install >>
      - uses: actions/download-artifact@v7
        with:
          pattern: detent-shard-*
          path: ${{ runner.temp }}/shards
      - run: detent report -junitfile "$RUNNER_TEMP/junit.xml" "$RUNNER_TEMP/shards"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: detent-junit
          path: ${{ runner.temp }}/junit.xml
          overwrite: true
      - if: needs.test.result != 'success'
        run: echo "A shard did not succeed." && exit 1
