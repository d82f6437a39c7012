# ONNXFUSE_TOKEN=... docker compose -f docker/compose.yaml up --detach
name: onnxfuse

services:
  onnxfuse:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      ONNXFUSE_TOKEN: ${ONNXFUSE_TOKEN:?set it to a secret, such as the output of openssl rand -hex 32}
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
    ports:
      # Drop the address to let other machines in.
      - 127.0.0.1:8080:8080
    volumes:
      - jobs:/var/lib/onnxfuse
      - ./onnxfuse.ini:/etc/onnxfuse/onnxfuse.ini:ro
    # onnxfuse.ini says what this must hold.
    mem_limit: 22g
    restart: unless-stopped
    # Longer than drain_timeout_s; Docker's default of 10 s would cut running jobs short.
    stop_grace_period: 40s
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  jobs:
