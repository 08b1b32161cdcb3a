FROM python:3.15-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
# The user cannot write bytecode there, and each job would compile its libraries anew.
RUN UV_PROJECT_ENVIRONMENT=/opt/dwellwise uv sync --locked --compile-bytecode \
    --no-dev --no-editable --extra postgres --extra dask

FROM python:3.15-slim
COPY --from=build /opt/dwellwise /opt/dwellwise
RUN useradd --create-home dwellwise && install -d -m 700 -o dwellwise /data
USER dwellwise
ENV PATH=/opt/dwellwise/bin:$PATH DWELLWISE_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["dwellwise", "serve", "--host", "0.0.0.0"]
