# Build from the repository's root: docker build -f deploy/Dockerfile -t leitai .

FROM python:3.15-slim AS build
COPY . /source
RUN python -m venv /opt/leitai \
    && /opt/leitai/bin/pip install --no-cache-dir --constraint /source/constraints.txt \
        '/source[services,wasm]'

FROM python:3.15-slim
# These fonts render Chinese, Japanese and Korean names in charts and PDFs.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/leitai /opt/leitai
RUN useradd --create-home --uid 10001 leitai && install -d -o leitai /site /site/.leitai
USER leitai
WORKDIR /site
ENV PATH=/opt/leitai/bin:$PATH LEITAI_LOG_FORMAT=json
EXPOSE 8000
ENTRYPOINT ["leitai"]
CMD ["serve", "--host", "0.0.0.0"]
