# From the project's folder:
#   CORPUS=/path/to/corpus docker compose -f docker/compose.yaml run --rm rhythmseg fit --config deeplab data.root=/data
services:
  rhythmseg:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    user: "${HOST_UID:-1000}:${HOST_GID:-1000}"
    init: true
    read_only: true  # A result written outside the volumes would vanish with the container, so that is an error.
    tmpfs: [/tmp]
    shm_size: 8gb  # Data workers and NCCL pass tensors through shared memory.
    stop_grace_period: 2m  # Time to save a checkpoint.
    environment:
      - WANDB_API_KEY  # Passed on from the shell at run time, and never stored in the image.
    volumes:
      - "${CORPUS:?set CORPUS to the full path of your recordings}:/data:ro"
      - cache:/cache
      - ../lightning_logs:/work/lightning_logs
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  cache:
