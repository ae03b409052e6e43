FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/spallwatch && /opt/spallwatch/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
COPY --from=build /opt/spallwatch /opt/spallwatch
RUN useradd --create-home --uid 10001 spallwatch && install -d -o spallwatch /data
USER spallwatch
# Numba's compiled kernels go into the volume, so only the first start waits for them.
ENV PATH=/opt/spallwatch/bin:$PATH \
    SPALLWATCH_HOME=/data \
    NUMBA_CACHE_DIR=/data/kernels
VOLUME /data
WORKDIR /data
ENTRYPOINT ["spallwatch"]
CMD ["worker"]
