# Replicas on a PostgreSQL and a bucket that you have.
# docs/guides/operating.md lists the variables.
# docker compose -f docker/compose.replicas.yaml up --detach
name: onnxfuse-replicas

x-settings: &settings
  ONNXFUSE_TOKEN: ${ONNXFUSE_TOKEN:?set it to a secret}
  ONNXFUSE_DATABASE_URL: ${ONNXFUSE_DATABASE_URL:?set it to postgresql://USER:PASSWORD@HOST/DATABASE}
  ONNXFUSE_STORE_URL: ${ONNXFUSE_STORE_URL:?set it to s3://BUCKET/PREFIX}
  ONNXFUSE_S3_ENDPOINT: ${ONNXFUSE_S3_ENDPOINT:?set it to the URL of the S3 service}
  # Each of these is passed on if you have set it.
  ONNXFUSE_READ_TOKEN:
  ONNXFUSE_CALLBACK_SECRET:
  ONNXFUSE_MLFLOW_WEBHOOK_SECRET:
  ONNXFUSE_MLFLOW_TOKEN:
  ONNXFUSE_MLFLOW_PASSWORD:
  ONNXFUSE_HUGGINGFACE_WEBHOOK_SECRET:
  ONNXFUSE_HUGGINGFACE_TOKEN:
  ONNXFUSE_S3_WEBHOOK_SECRET:
  ONNXFUSE_S3_ACCESS_KEY:
  ONNXFUSE_S3_SECRET_KEY:
  ONNXFUSE_S3_SESSION_TOKEN:
  ONNXFUSE_S3_IDENTITY_TOKEN:
  ONNXFUSE_OUTGOING_PROXY:
  ONNXFUSE_S3_REGION:

x-replica: &replica
  build:
    context: ..
    dockerfile: docker/Dockerfile
  volumes:
    - ./onnxfuse.ini:/etc/onnxfuse/onnxfuse.ini:ro
  # onnxfuse.ini says what this must hold.
  mem_limit: 22g
  restart: unless-stopped
  # Longer than drain_timeout_s.
  stop_grace_period: 40s
  # The image's own volume gives each replica its scratch space.
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL
  security_opt:
    - no-new-privileges:true

services:
  api:
    <<: *replica
    environment:
      <<: *settings
      ONNXFUSE_ROLE: api
    ports:
      # Drop the address to let other machines in.
      - 127.0.0.1:8080:8080

  worker:
    <<: *replica
    environment:
      <<: *settings
      ONNXFUSE_ROLE: worker
    deploy:
      replicas: 2
