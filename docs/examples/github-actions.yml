name: RCCL
on: [push]

permissions:
  contents: read

jobs:
  rccl:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    strategy:
      fail-fast: false
      matrix:
        gpu: [gfx90a, gfx1030]
    env:
      CACHE: oci://ghcr.io/my-team/rocbuild-cache
      PUBLIC_KEY: ${{ vars.ROCBUILD_PUBLIC_KEY }}
      LOCK: locks/${{ matrix.gpu }}.lock
      ROCBUILD_ROOT: /tmp/rocbuild
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install rocbuild
        env:
          REPOSITORY: ${{ vars.ROCBUILD_REPOSITORY }}
          COMMIT: ${{ vars.ROCBUILD_COMMIT }}
        run: cargo install --locked --git "$REPOSITORY" --rev "$COMMIT" rocbuild
      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - name: Build what the cache lacks
        run: rocbuild install rccl --lock-file "$LOCK" --cache "$CACHE" --trust "$PUBLIC_KEY"
      - name: Push
        if: github.ref == 'refs/heads/main'
        env:
          SECRET_KEY: ${{ secrets.ROCBUILD_SECRET_KEY }}
        run: rocbuild cache push rccl --compiles --lock-file "$LOCK" --cache "$CACHE" --key <(echo "$SECRET_KEY")
      - name: Pack
        run: |
          rocbuild pack --out out/rccl.tar.zst
          rocbuild sbom rccl --lock-file "$LOCK" > out/rccl.spdx.json
      - uses: actions/upload-artifact@v7
        with:
          name: rccl-${{ matrix.gpu }}
          path: out
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: logs-${{ matrix.gpu }}
          path: ${{ env.ROCBUILD_ROOT }}/logs
