name: CI
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  quick:
    name: ${{ matrix.stages }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        stages: [lint, test compat]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          # `compat` builds the earlier releases from the history.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v3
      # A newer clippy has more lints, so this is the `rust-version` of Cargo.toml.
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run ${{ matrix.stages }}

  debian:
    name: exports system stack
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # Debian has the baseline's sources. The sandbox needs the privileges.
    container:
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/run exports system stack
