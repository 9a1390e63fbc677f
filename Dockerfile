# docker build --build-arg VERSION="$(git describe --tags --always)" -t catproxy .

# The SQL parser is C, so the binary needs cgo, and both stages must be the same Debian release.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
# No "go mod download": it would also fetch DuckDB, which only the tests use.
RUN --mount=type=cache,target=/go/pkg/mod \
    --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=1 go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /catproxy ./cmd/catproxy

FROM gcr.io/distroless/base-nossl-debian12:nonroot
# A static wget, for the health check.
COPY --from=busybox:1.37-musl /bin/wget /usr/bin/wget
COPY --from=build /catproxy /usr/bin/catproxy
COPY LICENSE /usr/share/doc/catproxy/LICENSE

# By number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
# The defaults are loopback, which nothing outside a container can reach.
ENV CATPROXY_LISTEN=:6543 \
    CATPROXY_ADMIN_LISTEN=:9543
EXPOSE 6543 9543
HEALTHCHECK --interval=10s --timeout=3s CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:9543/healthz"]
ENTRYPOINT ["/usr/bin/catproxy"]
