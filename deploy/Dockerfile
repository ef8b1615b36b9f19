# From the repository's root: docker build --file deploy/Dockerfile --tag storymark .

FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/storymark \
    && python -m pip --python /opt/storymark/bin/python install --no-cache-dir \
        --constraint requirements.lock .

FROM python:3.14-slim
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/storymark storymark
COPY --from=build /opt/storymark /opt/storymark
ENV PATH=/opt/storymark/bin:$PATH \
    STORYMARK_DATA_DIR=/var/lib/storymark/data \
    STORYMARK_CACHE_DIR=/var/lib/storymark/cache
USER 10001:10001
WORKDIR /var/lib/storymark

# Fetch the embedder now, so that a container starts without the internet.
RUN mkdir data && python -c "\
from storymark_backends.index.embedder import BuiltIn; \
from storymark_backends.settings import Settings; \
BuiltIn(Settings.load().cache_dir)"
ENV HF_HUB_OFFLINE=1

EXPOSE 8470
# No shell in between, so that SIGTERM reaches Storymark and it drains.
ENTRYPOINT ["storymark"]
CMD ["api", "--host", "0.0.0.0"]
