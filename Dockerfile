ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY pyproject.toml README.md ./
COPY service service
ARG EXTRAS=avro,aws,cloud,protobuf
# Bytecode that goes by its source's time can lapse when it is copied to the next stage.
RUN python -m venv /opt/logitd && /opt/logitd/bin/pip install --no-compile ".[${EXTRAS}]" \
    && python -m compileall -fq --invalidation-mode unchecked-hash /opt/logitd/lib \
    && /opt/logitd/bin/python -m logitd.precompile

FROM ${BASE}
# The official images come without the standard library's bytecode, which a read-only container could not keep.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)" \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/logitd logitd \
    && install -d -o 10001 -g 10001 -m 0750 /var/lib/logitd
COPY --from=build /opt/logitd /opt/logitd

# Kernels that the image lacks are compiled when they are needed, and kept on the volume beside the state.
ENV PATH=/opt/logitd/bin:$PATH \
    XDG_CACHE_HOME=/var/lib/logitd/cache \
    LOGITD_STATE_DIR=/var/lib/logitd/state \
    LOGITD_HOST=:: \
    LOGITD_PORT=9464
USER 10001:10001
WORKDIR /var/lib/logitd
VOLUME /var/lib/logitd
EXPOSE 9464

# http.client, unlike urllib, ignores proxy variables.
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python", "-I", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['LOGITD_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["logitd"]
CMD ["run"]
