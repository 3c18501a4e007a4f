# Set ROCBUILD_REPOSITORY, ROCBUILD_COMMIT and ROCBUILD_PUBLIC_KEY as variables of the project, and
# ROCBUILD_SECRET_KEY as a protected variable of type File, scoped to the environment `cache`.
.rccl:
  image: rust:1.95-bookworm
  tags: [userns]
  parallel:
    matrix:
      - GPU: [gfx90a, gfx1030]
  variables:
    CACHE: oci://$CI_REGISTRY_IMAGE/rocbuild-cache
    LOCK: locks/$GPU.lock
    ROCBUILD_ROOT: /var/tmp/rocbuild
    REGISTRY_AUTH_FILE: /var/tmp/auth.json
  before_script:
    - cargo install --locked --git "$ROCBUILD_REPOSITORY" --rev "$ROCBUILD_COMMIT" rocbuild
    - |
      printf '{"auths": {"%s": {"username": "%s", "password": "%s"}}}' \
        "$CI_REGISTRY" "$CI_REGISTRY_USER" "$CI_REGISTRY_PASSWORD" > "$REGISTRY_AUTH_FILE"
  script:
    - rocbuild install rccl --lock-file "$LOCK" --cache "$CACHE" --trust "$ROCBUILD_PUBLIC_KEY"
    - |
      if [ "$CI_ENVIRONMENT_NAME" = cache ]; then
        rocbuild cache push rccl --compiles --lock-file "$LOCK" --cache "$CACHE" --key "$ROCBUILD_SECRET_KEY"
      fi
    - rocbuild pack --out out/rccl.tar.zst
    - rocbuild sbom rccl --lock-file "$LOCK" > out/rccl.spdx.json
  after_script:
    - if [ "$CI_JOB_STATUS" = failed ]; then cp -r "$ROCBUILD_ROOT/logs" logs; fi
  artifacts:
    when: always
    paths: [out, logs]

build:
  extends: .rccl
  rules:
    - if: $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH

build and push:
  extends: .rccl
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment:
    name: cache
    action: prepare
