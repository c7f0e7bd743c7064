# syntax=docker/dockerfile:1
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --release --package spoor --package spoor-operator --features spoor/kafka \
    && install -D -t /image/bin target/release/spoor target/release/spoor-operator

# For GPU pods: the same binaries, with NVRTC and cuBLAS. The node brings the driver.
FROM nvidia/cuda:13.0.0-runtime-ubuntu24.04 AS cuda
COPY --from=build /image/bin/ /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["spoor"]

# The C runtime and public root certificates, with no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /image/bin/ /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["spoor"]
