# Joern from Maven Central, for the `joern` oracle:
#   docker build -t secoracle-joern images/joern
ARG BASE=debian:bookworm-slim

FROM $BASE AS download
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates maven openjdk-17-jre-headless
COPY install.sh joern.sh pom.xml /recipe/
RUN sh /recipe/install.sh /opt/joern

FROM $BASE
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless \
    && rm -rf /var/lib/apt/lists/*
COPY --from=download /opt/joern /opt/joern
ENV PATH=/opt/joern/bin:$PATH LANG=C.UTF-8
USER 65534:65534
WORKDIR /tmp
CMD ["joern", "--version"]
