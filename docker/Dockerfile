# From the top of the repository: docker build -f docker/Dockerfile -t onnxfuse .

FROM debian:12-slim AS build
WORKDIR /src
COPY Makefile ./
COPY scripts/install-packages scripts/
RUN scripts/install-packages make && make package-tools
COPY . .
RUN make deb && mv build/onnxfuse_*.deb /onnxfuse.deb

FROM debian:12-slim
# The package names the libraries that the program needs; curl is for the health check.
# The package only warns if it cannot set up the verifier, so the image does that again and insists.
# Versions are not pinned because Debian drops a version from its archive with each security fix.
# hadolint ignore=DL3008
RUN --mount=from=build,source=/onnxfuse.deb,target=/tmp/onnxfuse.deb \
    apt-get update \
    && apt-get install -y --no-install-recommends /tmp/onnxfuse.deb curl \
        python3-venv ca-certificates \
    && onnxfuse-setup-verifier \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin onnxfuse \
    && install -d -o onnxfuse -g onnxfuse -m 0700 /var/lib/onnxfuse
COPY --chmod=755 docker/healthcheck /usr/local/bin/healthcheck

ENV ONNXFUSE_CONFIG=/etc/onnxfuse/onnxfuse.ini \
    ONNXFUSE_LISTEN=0.0.0.0:8080 \
    XDG_STATE_HOME=/var/lib
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
VOLUME /var/lib/onnxfuse
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s CMD ["healthcheck"]
ENTRYPOINT ["onnxfuse"]
CMD ["serve"]
