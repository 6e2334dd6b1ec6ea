# Any Debian-like image with Python 3.11 or newer will do.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# For a package mirror. Neither reaches the final image.
ARG PIP_INDEX_URL
ARG PIP_CERT
ENV PATH=/opt/credband/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src

# The dependencies have a layer of their own, which outlives edits to the code.
COPY pyproject.toml constraints.txt ./
RUN python -m venv /opt/credband \
    && python -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
        < pyproject.toml > requirements.txt \
    && pip install --requirement requirements.txt --constraint constraints.txt

COPY . .
RUN pip install --no-deps . \
    && pip uninstall --yes pip setuptools \
    && install -m 755 deploy/entrypoint deploy/healthcheck /opt/credband/bin/ \
    && NUMBA_CACHE_DIR=/opt/credband/kernels python deploy/rehearse.py /opt/credband/diabetes.csv

FROM ${BASE}
RUN useradd --uid 1000 --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin credband
COPY --from=build /opt/credband /opt/credband
ENV PATH=/opt/credband/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    CREDBAND_HTTP_HOST=0.0.0.0
# A number, since Kubernetes cannot check `runAsNonRoot` against a name.
USER 1000:1000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["healthcheck"]
ENTRYPOINT ["entrypoint"]
CMD ["serve"]
