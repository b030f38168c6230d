# Builds the image from source, with BuildKit or the classic builder:
#   docker build -t container_exporter .
# `make image` builds without a registry, and runs only the last stage.

# It needs make and git, which the Alpine variants lack.
ARG GO_IMAGE=golang:1.26
# Its /bin/busybox must be static, which the default variant's is not.
ARG BUSYBOX_IMAGE=busybox:1.37-musl
ARG VERSION=0.3.0

FROM $BUSYBOX_IMAGE AS tools

# Go cross-compiles, so nothing is emulated. The classic builder sets neither BUILDPLATFORM nor TARGETARCH.
FROM --platform=${BUILDPLATFORM:-linux} $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY --from=tools /bin/busybox /busybox
COPY . .
ARG TARGETARCH
ARG VERSION
RUN arch=${TARGETARCH:-$(go env GOARCH)} && \
    make ".build/image-$arch" "BUSYBOX_$arch=/busybox" "VERSION=$VERSION" && \
    mv ".build/image-$arch" /image

FROM scratch
ARG VERSION
LABEL org.opencontainers.image.title="container_exporter" \
      org.opencontainers.image.description="Prometheus exporter for containers' cgroups" \
      org.opencontainers.image.version="$VERSION"

# It runs as root, who owns the runtimes' sockets.
COPY --from=build /image /
ENV PATH=/bin
EXPOSE 8080

# healthcheck takes the port and TLS from the running exporter's own flags.
HEALTHCHECK --interval=30s --timeout=10s --start-period=10s CMD ["/bin/container_exporter", "healthcheck"]
ENTRYPOINT ["/bin/container_exporter"]
