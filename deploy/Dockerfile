# From the top of the repository:  docker build -f deploy/Dockerfile -t localhost/usher:0.1.0 .
# scripts/image makes the same image with no Docker engine.

ARG BUILDER=debian:12-slim
FROM ${BUILDER} AS build
COPY . /usher
RUN /usher/scripts/image --rootfs /rootfs

FROM scratch
COPY --from=build /rootfs /
USER 65532:65532
WORKDIR /
ENTRYPOINT ["/usher"]
