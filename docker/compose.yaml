# From the project's folder, with CORPUS set to the full path of your recordings:
#   docker compose -f docker/compose.yaml run --rm rhythmseg fit --config deeplab data.root=/data
#   docker compose -f docker/compose.yaml run --rm --service-ports review
x-common: &common
  build:
    context: ..
    dockerfile: docker/Dockerfile
  user: "${HOST_UID:-1000}:${HOST_GID:-1000}"
  init: true
  read_only: true  # A result written outside the volumes would vanish with the container, so that is an error.
  tmpfs: [/tmp]
  shm_size: 8gb  # Data workers and NCCL pass tensors through shared memory.
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: all
            capabilities: [gpu]

services:
  rhythmseg:
    <<: *common
    stop_grace_period: 2m  # Time to save a checkpoint.
    environment:
      - WANDB_API_KEY  # Passed on from the shell at run time, and never stored in the image.
    volumes:
      - "${CORPUS:?set CORPUS to the full path of your recordings}:/data:ro"
      - cache:/cache
      - ../conf:/conf:ro
      - ../lightning_logs:/work/lightning_logs

  review:
    <<: *common
    profiles: [review]  # It starts only if it is named.
    entrypoint: [rhythmseg, review, /data, --in-container, --port, "${REVIEW_PORT:-8000}"]
    command: []
    ports:
      - "127.0.0.1:${REVIEW_PORT:-8000}:${REVIEW_PORT:-8000}"  # Without the address, the whole network could connect.
    volumes:
      - "${CORPUS:?set CORPUS to the full path of your recordings}:/data"  # Decisions are saved beside the audio.
      - cache:/cache
      - ../conf:/conf:ro
      - ../lightning_logs:/work/lightning_logs:ro

volumes:
  cache:
