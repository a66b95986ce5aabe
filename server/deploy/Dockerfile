# The server for CPUs. Build it from the repository's root; docs/production.md has the commands.

FROM python:3.11-slim-bookworm AS base

FROM base AS source
WORKDIR /source
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY clients/python/wordferry_client clients/python/wordferry_client
COPY export/wordferry_export export/wordferry_export
COPY server/wordferry server/wordferry
RUN python -m venv /opt/wordferry

FROM source AS installed
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/wordferry/bin/pip install --constraint constraints.txt ".[cpu]"

# PyTorch stays in this stage. An export runs on the CPU, whatever its graphs are for.
FROM source AS exported
ARG PIP_EXTRA_INDEX_URL
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/wordferry/bin/pip install --constraint constraints.txt ".[cpu,export]"
ARG MODEL=google-t5/t5-small
ARG REVISION=main
RUN /opt/wordferry/bin/wordferry export "$MODEL" --revision "$REVISION" \
        --precision int8 --out /models/default \
    && chmod -R a+rX /models

# The server alone, for bundles that are mounted.
FROM base AS runtime
COPY --from=installed /opt/wordferry /opt/wordferry
# Compiled code would be kept beside the package or in a home folder, and this user can write neither.
ENV PATH=/opt/wordferry/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba \
    XDG_CACHE_HOME=/tmp/cache \
    WORDFERRY_HOST=0.0.0.0 \
    WORDFERRY_DEVICE=cpu
USER 10001:10001
EXPOSE 50051
ENTRYPOINT ["wordferry"]
CMD ["serve"]

FROM runtime
COPY --from=exported /models/default /models/default
ENV WORDFERRY_MODELS=/models/default
