# CodeQL's licence forbids passing it on, so this takes your own bundle, and the image must stay yours.
# Put codeql-bundle-linux64.tar.gz beside this file, and run:
#
#   docker build --tag secoracle-codeql images/codeql
FROM debian:bookworm-slim
# The extractors for Python, TypeScript, Java and Go need their languages.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 nodejs default-jdk-headless golang-go \
    && rm -rf /var/lib/apt/lists/*
ADD codeql-bundle-linux64.tar.gz /opt/
ENV PATH=/opt/codeql:$PATH
