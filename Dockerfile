FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
# With .git, from which the binary gets its version.
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /kstar ./cmd/kstar

FROM scratch
# For the http module. A cluster's certificate comes with the service account.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /kstar /kstar
USER 65532:65532
ENTRYPOINT ["/kstar"]
