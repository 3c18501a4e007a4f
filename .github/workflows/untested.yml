# Builds what the project's own checks cannot, since they reach no upstream server.
name: Untested combinations
on:
  schedule:
    - cron: "17 3 * * 6"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    name: ${{ matrix.flags }}
    # A full RCCL 6 or 7 takes more memory than a standard runner has.
    runs-on: ${{ vars.LARGE_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        flags:
          - rccl --gpu gfx90a
          - rccl --gpu mi300x
          - rccl --gpu rx9070
          - rccl --gpu mi355x
          - rccl@7.1.1 --gpu mi300x
          - rccl --gpu mi300x --profile rocm-6.4
          - rccl --gpu mi355x --profile rocm-7.2
    env:
      FLAGS: ${{ matrix.flags }} ${{ vars.LARGE_RUNNER == '' && '-o rccl.allreduce-only=true' || '' }}
      ROCBUILD_ROOT: /mnt/rocbuild
    steps:
      - uses: actions/checkout@v4
      - name: Allow user namespaces, and make room
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo install -d -o "$USER" "$ROCBUILD_ROOT"
      - run: cargo install --locked --path .
      - name: Build from upstream's sources
        run: |
          read -ra flags <<< "$FLAGS"
          rocbuild install --sources upstream "${flags[@]}"
      - name: Load the library
        run: |
          cc -o load tests/stack/load.c -ldl
          ./load "$ROCBUILD_ROOT/environments/default/lib/librccl.so.1"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs-${{ strategy.job-index }}
          path: /mnt/rocbuild/logs
