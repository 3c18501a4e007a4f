# Publishing needs an environment named `pypi` here, and this workflow as a trusted publisher on PyPI.
name: Release
on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Compare the tag with the version
        run: |
          version=$(cargo metadata --locked --no-deps --format-version 1 | jq -r '.packages[] | select(.name == "rocbuild").version')
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "Cargo.toml has version $version" >&2; exit 1; }
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: tests/run.sh
      - run: .ci/release dist
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist

  check:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # Debian has the baseline's sources, and this image has no Rust. The sandbox needs the privileges.
    container:
      image: debian:12
      options: --privileged
    steps:
      - run: |
          apt-get update
          apt-get install -y --no-install-recommends bubblewrap ca-certificates cmake fish g++ git jq make man-db \
            python3-venv zsh
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      - name: Build the baseline stack with the tarball's binary
        run: |
          tar -xf dist/*.tar.gz --strip-components 1 -C /usr/local
          rocbuild --root /var/tmp/root --sources debian --gpu gfx90a install rccl
      - run: tests/stack/check-release.sh dist /var/tmp/root

  attach:
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      # A tag that was made on the releases page has its release already.
      - run: gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
      - run: gh release upload "$GITHUB_REF_NAME" dist/*

  cache:
    needs: check
    if: vars.ROCBUILD_PUBLIC_KEY != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    environment: cache
    permissions:
      packages: write
    strategy:
      fail-fast: false
      # The targets share all but RCCL, which is all that the later jobs then build.
      max-parallel: 1
      matrix:
        gpu: [gfx908, gfx90a, gfx1030]
    env:
      GPU: ${{ matrix.gpu }}
      PUBLIC_KEY: ${{ vars.ROCBUILD_PUBLIC_KEY }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      - run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo tar -xf dist/*.tar.gz --strip-components 1 -C /usr/local
          echo "CACHE=oci://ghcr.io/${GITHUB_REPOSITORY,,}/cache" >> "$GITHUB_ENV"
      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - run: rocbuild install rccl --sources debian --gpu "$GPU" --cache "$CACHE" --trust "$PUBLIC_KEY"
      - name: Push
        env:
          SECRET_KEY: ${{ secrets.ROCBUILD_SECRET_KEY }}
        run: rocbuild cache push rccl --sources debian --gpu "$GPU" --cache "$CACHE" --key <(echo "$SECRET_KEY")

  # Last, since PyPI never takes a version twice.
  publish:
    needs: attach
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: all
      - run: mkdir dist && mv all/*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
