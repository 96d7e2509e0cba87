FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN packaging/stage.sh "$TARGETOS/$TARGETARCH" "$VERSION" /out && mkdir -p /empty/data /empty/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/basalt /usr/bin/
COPY --from=build /out/LICENSE /out/THIRD_PARTY_LICENSES /usr/share/doc/basalt/
COPY --from=build --chown=65532:65532 /empty/ /
USER 65532:65532
# These addresses are off loopback, so the server starts only with TLS or with BASALT_BEHIND_TLS_PROXY=true.
ENV HOME=/data BASALT_DATA=/data/db BASALT_HTTP=0.0.0.0:8480 BASALT_PG=0.0.0.0:5480
VOLUME /data
EXPOSE 8480 5480
ENTRYPOINT ["/usr/bin/basalt"]
CMD ["serve"]
