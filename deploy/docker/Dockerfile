# Built by `make image`, whose context is the image's root: the static binary, and busybox.
FROM scratch
ARG VERSION
LABEL org.opencontainers.image.title="container_exporter" \
      org.opencontainers.image.description="Prometheus exporter for containers' cgroups" \
      org.opencontainers.image.version="$VERSION"

# It runs as root, who owns the runtimes' sockets.
COPY . /
ENV PATH=/bin
EXPOSE 8080

# healthcheck takes the port and TLS from the running exporter's own flags.
HEALTHCHECK --interval=30s --timeout=10s --start-period=10s CMD ["/bin/container_exporter", "healthcheck"]
ENTRYPOINT ["/bin/container_exporter"]
