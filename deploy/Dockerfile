# The server. From the repository's root: docker build -f deploy/Dockerfile -t troika .
FROM rust:1.95-slim-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++ make
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git poppler-utils \
    && rm -rf /var/lib/apt/lists/* && install -d -o 10001 -g 10001 /data
COPY --from=build /source/target/release/troika /usr/local/bin/
USER 10001:10001
ENV HOME=/data TROIKA_TRUST=1
WORKDIR /data
EXPOSE 2026
ENTRYPOINT ["troika"]
CMD ["serve", "--host", "0.0.0.0"]
