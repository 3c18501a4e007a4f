# Set ROCBUILD_REPOSITORY, ROCBUILD_PUBLIC_KEY and the AWS_* keys as variables of the project,
# and ROCBUILD_SECRET_KEY as a protected variable of type File.
rccl:
  image: rust:1.95-bookworm
  tags: [userns]
  parallel:
    matrix:
      - GPU: [gfx90a, gfx1030]
  variables:
    CACHE: s3://my-bucket/rocbuild
    LOCK: locks/$GPU.lock
  script:
    - cargo install --locked --git "$ROCBUILD_REPOSITORY" rocbuild
    - rocbuild install rccl --locked --lock-file "$LOCK" --cache "$CACHE" --trust "$ROCBUILD_PUBLIC_KEY"
    - |
      if [ "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ]; then
        rocbuild cache push rccl --locked --lock-file "$LOCK" --cache "$CACHE" --key "$ROCBUILD_SECRET_KEY"
      fi
    - rocbuild pack --out out/rccl.tar.zst
    - rocbuild sbom rccl --locked --lock-file "$LOCK" > out/rccl.spdx.json
  artifacts:
    paths: [out]
