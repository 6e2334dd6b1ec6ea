ARG BASE=python:3.12-slim
FROM ${BASE}

COPY . /src
RUN python -m venv /opt/credband && /opt/credband/bin/pip install --no-cache-dir /src

RUN useradd --create-home --uid 1000 credband
USER 1000
WORKDIR /home/credband
ENV PATH=/opt/credband/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba \
    CREDBAND_HTTP_HOST=0.0.0.0

EXPOSE 8000
ENTRYPOINT ["credband"]
CMD ["serve"]
