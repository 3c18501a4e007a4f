name: RCCL
on: [push]

jobs:
  rccl:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        gpu: [gfx90a, gfx1030]
    env:
      CACHE: s3://my-bucket/rocbuild
      PUBLIC_KEY: ${{ vars.ROCBUILD_PUBLIC_KEY }}
      AWS_REGION: us-east-1
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      LOCK: locks/${{ matrix.gpu }}.lock
    steps:
      - uses: actions/checkout@v7
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install rocbuild
        env:
          REPOSITORY: ${{ vars.ROCBUILD_REPOSITORY }}
        run: cargo install --locked --git "$REPOSITORY" rocbuild
      - name: Build what the cache lacks
        run: rocbuild install rccl --locked --lock-file "$LOCK" --cache "$CACHE" --trust "$PUBLIC_KEY"
      - name: Push
        if: github.ref == 'refs/heads/main'
        env:
          SECRET_KEY: ${{ secrets.ROCBUILD_SECRET_KEY }}
        run: rocbuild cache push rccl --locked --lock-file "$LOCK" --cache "$CACHE" --key <(echo "$SECRET_KEY")
      - name: Pack
        run: |
          rocbuild pack --out out/rccl.tar.zst
          rocbuild sbom rccl --locked --lock-file "$LOCK" > out/rccl.spdx.json
      - uses: actions/upload-artifact@v7
        with:
          name: rccl-${{ matrix.gpu }}
          path: out
