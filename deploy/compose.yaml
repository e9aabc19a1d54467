# One server with PostgreSQL and Docker sandboxes. docs/deploy.md has the steps.
name: troika
services:
  troika:
    build: {context: .., dockerfile: deploy/Dockerfile}
    image: troika
    restart: unless-stopped
    ports: ["127.0.0.1:2026:2026"]
    env_file: .env
    environment:
      DATABASE_URL: postgres://troika:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/troika
      HOME: ${TROIKA_DATA:-/srv/troika}
      XDG_CONFIG_HOME: /etc/xdg
    # The engine mounts the threads' folders by their paths on the host, so the path must be the same inside.
    working_dir: ${TROIKA_DATA:-/srv/troika}
    volumes:
      - ${TROIKA_DATA:-/srv/troika}:${TROIKA_DATA:-/srv/troika}
      - ./compose.config.yaml:/etc/xdg/troika/config.yaml:ro
      - /var/run/docker.sock:/var/run/docker.sock
    group_add: ["${DOCKER_GID:?set it in deploy/.env to the group of the Docker socket}"]
    depends_on:
      postgres: {condition: service_healthy}
      sandbox: {condition: service_completed_successfully}

  # It is here only to have its image built.
  sandbox:
    build: {context: .., dockerfile: deploy/sandbox.Dockerfile}
    image: troika-sandbox
    command: ["true"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: troika
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, troika], interval: 2s, retries: 30}

volumes:
  postgres:
