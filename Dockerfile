FROM python:3.14-slim

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY fifg_stream /src/fifg_stream
COPY consumers /src/consumers
COPY producers /src/producers
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[registry]' \
    && useradd --create-home --uid 10001 fifg \
    && install --directory --owner fifg /data

# The install is read-only to this user, so compiled kernels are cached in its home.
USER fifg
WORKDIR /data
ENTRYPOINT ["fifg"]
CMD ["--help"]
