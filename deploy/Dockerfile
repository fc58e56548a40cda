# From the repository's root: docker build -f deploy/Dockerfile -t wasm-exec .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

# It has no Node or Python. To start stdio servers, build on an image that has what they need.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/wasm-exec
COPY --from=build /out/bin/wasm-exec /usr/local/bin/
USER 10001:10001
ENV WASM_EXEC_HOME=/var/lib/wasm-exec
EXPOSE 8080
ENTRYPOINT ["wasm-exec"]
CMD ["serve", "--http", "0.0.0.0:8080"]
