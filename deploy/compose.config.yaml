database: {backend: postgres, postgres_url: $DATABASE_URL}
sandbox: {provider: docker, image: troika-sandbox}
