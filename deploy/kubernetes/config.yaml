database: {backend: postgres, postgres_url: $DATABASE_URL}
sandbox:
  provider: kubernetes
  image: $SANDBOX_IMAGE
  kubernetes: {volume_claim: troika}
