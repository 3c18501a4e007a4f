# The checks that are too long for every change, or that need the internet.
name: Weekly
on:
  schedule:
    - cron: "17 3 * * 6"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Builds from upstream's sources, which .ci/run cannot reach, and runs the result on simulated GPUs.
  upstream:
    name: ${{ matrix.flags }}
    # A full RCCL 6 or 7 takes more memory than a standard runner has.
    runs-on: ${{ matrix.large && vars.LARGE_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        # `simulate` is absent where the simulator lacks the processor.
        include:
          - { flags: rccl@5.4.3 --gpu gfx906, simulate: gfx906 }
          - { flags: rccl@5.4.3 --gpu gfx908, simulate: gfx908 }
          - { flags: rccl@5.4.3 --gpu gfx90a, simulate: gfx90a }
          - { flags: rccl@5.4.3 --gpu gfx1030, simulate: gfx1030 }
          - { flags: rccl@5.4.3 --gpu gfx1100, simulate: gfx1100 }
          - { flags: rccl --gpu gfx1100, simulate: gfx1100, large: true }
          - { flags: rccl --gpu mi300x, simulate: gfx942, large: true }
          - { flags: rccl --gpu rx9070, large: true }
          - { flags: rccl@7.0.2 --gpu mi300x, simulate: gfx942, large: true }
          - { flags: rccl@7.1.1 --gpu mi300x, simulate: gfx942, large: true }
          - { flags: rccl --gpu mi300x --profile rocm-6.4, simulate: gfx942, large: true }
          - { flags: rccl --gpu mi300x --profile rocm-7.2, simulate: gfx942, large: true }
          - { flags: rccl --gpu mi355x --profile rocm-7.2, large: true }
    env:
      FLAGS: ${{ matrix.flags }} ${{ matrix.large && vars.LARGE_RUNNER == '' && '-o rccl.allreduce-only=true' || '' }}
      ROCBUILD_ROOT: /mnt/rocbuild
      PREFIX: /mnt/rocbuild/environments/default
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Allow user namespaces, and make room
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo install -d -o "$USER" "$ROCBUILD_ROOT"
          sudo apt-get update && sudo apt-get install -y bubblewrap
      - run: cargo install --locked --path .
      - name: Build from upstream's sources
        run: |
          read -ra flags <<< "$FLAGS"
          rocbuild install --sources upstream "${flags[@]}"
      - name: Load the library
        run: |
          cc -o load tests/stack/load.c -ldl
          ./load "$PREFIX/lib/librccl.so.1"
      - name: Run it on simulated GPUs
        if: matrix.simulate
        run: tests/stack/check-simulated.sh "$(command -v rocbuild)" "$PREFIX" ${{ matrix.simulate }}
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: logs-${{ strategy.job-index }}
          path: /mnt/rocbuild/logs

  # Builds the releases that need an installed ROCm, each on AMD's pip SDK of that release.
  sdk:
    name: RCCL on ROCm ${{ matrix.rocm }} for ${{ matrix.gpu }}
    runs-on: ${{ vars.LARGE_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        # AMD's wheels have moved from one index to another.
        include:
          - { rocm: 7.13.0, gpu: gfx942, index: "https://repo.amd.com/rocm/whl/gfx94X-dcgpu/" }
          - { rocm: 7.14.0, gpu: gfx942, index: "https://repo.amd.com/rocm/whl-multi-arch/" }
          - { rocm: 10.0.0, gpu: gfx942 }
          - { rocm: 10.1.0, gpu: gfx942 }
          - { rocm: 10.1.0, gpu: gfx1151 }
          - { rocm: 10.1.0, gpu: gfx1250 }
          - { rocm: 10.2.0, gpu: gfx950 }
          - { rocm: 10.1.0, gpu: gfx90a, also: amd-smi rocm-core rocprofiler-register rocr-runtime hip }
    env:
      INDEX: ${{ matrix.index || 'https://stable.repo.amd.com/rocm/whl-next/' }}
      PARTIAL: ${{ vars.LARGE_RUNNER == '' }}
      ROCBUILD_ROOT: /mnt/ci/root
      VENV: /mnt/ci/venv
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Allow user namespaces, and make room
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo install -d -o "$USER" /mnt/ci
          sudo apt-get update && sudo apt-get install -y bubblewrap ninja-build python3-venv
      - run: cargo install --locked --path .
      - name: Install AMD's SDK
        run: |
          python3 -m venv "$VENV"
          "$VENV/bin/pip" install --no-cache-dir --index-url "$INDEX" 'rocm[libraries,devel]==${{ matrix.rocm }}'
          "$VENV/bin/rocm-sdk" init
      - name: Build that release's RCCL
        run: |
          rocbuild install rccl --rocm "$VENV" --gpu ${{ matrix.gpu }} -o "rccl.allreduce-only=$PARTIAL" --prefix /mnt/ci/rccl
      - name: Load the library
        run: |
          cc -o load tests/stack/load.c -ldl
          ./load /mnt/ci/rccl/lib/librccl.so.1
      - name: Build other packages of the release
        if: matrix.also
        run: |
          sudo apt-get install -y libdrm-dev libelf-dev libgl-dev libnuma-dev pkg-config xxd bison flex
          rocbuild install ${{ matrix.also }} --rocm "$VENV" --gpu ${{ matrix.gpu }} --prefix /mnt/ci/others
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: sdk-logs-${{ strategy.job-index }}
          path: /mnt/ci/root/logs

  # These need Debian's archive, and root. With `baseline`, $ROOT has the baseline stack for gfx90a.
  debian:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    container:
      image: rust:1.95-bookworm
      options: --privileged
      volumes: ["/mnt:/mnt"]
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: the simulator, on Debian's RCCL
            run: tests/stack/check-simulator.sh "$WORK"
          - name: RCCL's faults, with and without their patches
            run: |
              unpatched=$(tests/compat/build-released.sh ad5c1fc)
              for gpu in gfx90a gfx1030 gfx1100; do
                partial=(--root "$ROOT" --sources debian --gpu "$gpu" install rccl@5.4.3 -o rccl.allreduce-only=true)
                "$ROCBUILD" "${partial[@]}" --prefix "$WORK/$gpu"
                tests/stack/check-rccl-faults.sh "$WORK/$gpu" "$gpu"
                "$unpatched" "${partial[@]}" --prefix "$WORK/$gpu-unpatched"
                tests/stack/check-rccl-faults.sh --unpatched "$WORK/$gpu-unpatched" "$gpu"
              done
          - name: RCCL's unit tests
            run: |
              "$ROCBUILD" --root "$ROOT" --sources debian --gpu gfx90a install rccl -o rccl.tests=true --prefix "$WORK/tests"
              tests/stack/check-rccl-unit-tests.sh "$WORK/tests"
          - name: on Debian's ROCm 5.2
            run: tests/stack/check-installed-rocm.sh "$ROCBUILD" "$WORK" bookworm
          - name: on Debian's ROCm 7.2
            run: tests/stack/check-installed-rocm.sh "$ROCBUILD" "$WORK" experimental
          - name: on the layout of AMD's pip SDK
            baseline: true
            run: |
              apt-get install -y --no-install-recommends libdrm-dev
              tests/stack/check-pip-sdk.sh "$ROCBUILD" "$ROOT"
              tests/stack/check-todays-rccl.sh "$ROCBUILD" "$ROOT"
          - name: HIP and ROCR with rocprofiler-register
            baseline: true
            run: tests/stack/check-rocprofiler-register.sh "$ROCBUILD" "$ROOT" "$WORK"
          - name: overrides from a monorepo
            baseline: true
            run: tests/stack/check-monorepo.sh "$ROCBUILD" "$ROOT"
          - name: frameworks
            baseline: true
            run: |
              tests/stack/check-frameworks.sh "$ROCBUILD" "$ROOT"
              tests/stack/check-real-frameworks.sh "$ROCBUILD" "$ROOT"
          - name: RCCL without namespaces
            run: tests/stack/check-unsandboxed.sh "$ROCBUILD"
          - name: a project
            baseline: true
            run: |
              apt-get install -y --no-install-recommends podman
              micromamba create --yes --prefix "$WORK/tools" --channel conda-forge apptainer=1.4.5
              PATH=$PATH:$WORK/tools/bin tests/stack/check-project.sh "$ROCBUILD" "$ROOT" "$WORK/project"
          - name: the guides
            baseline: true
            run: tests/stack/check-guides.sh "$ROCBUILD" "$ROOT" --long
          - name: ways to install rocbuild
            baseline: true
            run: tests/stack/check-installs.sh "$ROOT"
          - name: the catalogue
            baseline: true
            run: tests/stack/catalogue.sh "$ROCBUILD" "$ROOT"
          - name: RCCL's rpm, on simulated GPUs
            run: tests/stack/check-rpm.sh "$ROCBUILD" "$WORK"
          - name: builds from exports
            run: |
              apt-get install -y --no-install-recommends libdrm-dev rpm
              .ci/exports "$ROCBUILD" "$WORK" tools builds bare rccl
    env:
      ROCBUILD: /usr/local/bin/rocbuild
      ROOT: /mnt/ci/root
      WORK: /mnt/ci
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          # An earlier release, from the history, builds RCCL without its patches.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v3
      - run: |
          apt-get update
          apt-get install -y --no-install-recommends bubblewrap cmake jq lmod mmdebstrap ninja-build python3-venv
          git config --global --add safe.directory '*'
          mkdir -p "$WORK"
      - run: cargo install --locked --path . --root /usr/local
      - name: Build the baseline stack
        if: matrix.baseline
        run: rocbuild --root "$ROOT" --sources debian --gpu gfx90a install rccl
      - run: ${{ matrix.run }}

  # These need the machine's own loop devices and cgroups, or nothing special.
  host:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: kills and power cuts
            run: cargo build --locked && sudo tests/stack/check-crashes.sh target/debug/rocbuild
          - name: a memory limit
            run: cargo build --locked && sudo tests/stack/check-memory.sh target/debug/rocbuild
          - name: fuzzing
            run: cargo install --locked cargo-fuzz && tests/fuzz.sh 600
          - name: security advisories
            run: |
              micromamba create --yes --prefix "$RUNNER_TEMP/tools" --channel conda-forge cargo-deny=0.19.0
              PATH=$RUNNER_TEMP/tools/bin:$PATH .ci/deny advisories
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
      - run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update && sudo apt-get install -y bubblewrap ninja-build
      - run: ${{ matrix.run }}
