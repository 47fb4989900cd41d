# From the checkout's root: docker build --file deploy/Dockerfile --tag canthus .

FROM python:3.14-slim-trixie AS build
COPY . /src
RUN python -m venv /opt/canthus && /opt/canthus/bin/pip install --no-cache-dir "/src[web,bridges]"

# The weights go in the image, so that the classifier and its workers all use the same matcher
# and none needs a route out. Without them (--build-arg WEIGHTS=no) the matcher is rgd.
ARG WEIGHTS=yes
ENV CANTHUS_MODELS=/opt/canthus/models
RUN if [ "$WEIGHTS" = yes ]; then /opt/canthus/bin/canthus models fetch; fi \
    && chmod -R a+rX /opt/canthus

FROM python:3.14-slim-trixie
COPY --from=build /opt/canthus /opt/canthus
COPY deploy/make-keys.sh /opt/canthus/bin/
# A new volume takes the owner of the folder that it is mounted over.
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home canthus \
    && install -d -o canthus -g canthus -m 700 /var/lib/canthus /keys/classifier /keys/worker
ENV PATH=/opt/canthus/bin:$PATH \
    CANTHUS_MODELS=/opt/canthus/models \
    CANTHUS_GALLERY=/var/lib/canthus/gallery \
    NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
WORKDIR /tmp
EXPOSE 7741 8080
ENTRYPOINT ["canthus"]
CMD ["run", "--quiet", "--http", "0.0.0.0:8080"]
