# An image with RCCL and InfiniBand's libraries. Make the tarball first:
#   rocbuild install rccl --gpu mi250x && rocbuild pack --out rocm.tar.gz
# Building outside keeps the sandbox, which `docker build` refuses.
FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends libibverbs1 ibverbs-providers python3 \
    && rm -rf /var/lib/apt/lists/*
ADD rocm.tar.gz /opt/
RUN echo /opt/rocm/lib > /etc/ld.so.conf.d/rocm.conf && ldconfig
ENV PATH=/opt/rocm/bin:$PATH ROCM_PATH=/opt/rocm
