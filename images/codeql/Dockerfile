# CodeQL's licence forbids passing it on, so this takes your own bundle, and the image must stay yours.
# Put codeql-bundle-linux64.tar.gz beside this file, and run:
#
#   docker build --tag secoracle-codeql images/codeql
#
# BASE must have apt and glibc. GO_VERSION must be as new as your go.mod files ask for, and no newer
# than your bundle supports.
ARG BASE=debian:bookworm-slim

# Debian's Go is too old for current modules, but it can fetch a newer one and verify its checksum.
FROM $BASE AS go
ARG GO_VERSION=1.26.8
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates golang-go
# A module's archive can hold neither file modes nor an inner go.mod.
RUN toolchain="golang.org/toolchain@v0.0.1-go$GO_VERSION.linux-amd64" \
    && GOMODCACHE=/tmp/modules go mod download -modcacherw "$toolchain" \
    && mv "/tmp/modules/$toolchain" /opt/go \
    && chmod -R a+x /opt/go/bin /opt/go/pkg/tool \
    && find /opt/go -name _go.mod -execdir cp _go.mod go.mod ';'

FROM $BASE
# Each extractor needs its language, and that for C and C++ needs a compiler even without a build.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends default-jdk-headless g++ gcc libc6-dev nodejs python3 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=go /opt/go /opt/go
ADD codeql-bundle-linux64.tar.gz /opt/
# A scan has no network, so Go is not to wait for one.
ENV PATH=/opt/codeql:/opt/go/bin:$PATH JAVA_HOME=/usr/lib/jvm/default-java LANG=C.UTF-8 \
    GOPROXY=off GOTOOLCHAIN=local
