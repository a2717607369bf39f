FROM pytorch/pytorch:2.11.0-cuda12.8-cudnn9-runtime

# The environment sees the image's CUDA build of torch, and the constraint keeps pip from replacing it.
ENV PATH=/opt/venv/bin:$PATH
COPY pyproject.toml README.md /src/
COPY conf /src/conf
COPY rhythmseg /src/rhythmseg
RUN python -m venv --system-site-packages --without-pip /opt/venv \
    && python -c "from importlib.metadata import version; print('torch==' + version('torch'))" > /src/constraints.txt \
    && python -m pip install --no-cache-dir --constraint /src/constraints.txt "/src[pretrained]"

# Compose mounts your conf/ here. Both `--config deeplab` and `--config conf/deeplab.yaml` then read your edits.
RUN packaged="$(python -c 'from rhythmseg.config import CONFIG_FOLDER; print(CONFIG_FOLDER)')" \
    && mv "$packaged" /conf \
    && ln -s /conf "$packaged" \
    && mkdir -p /work \
    && ln -s /conf /work/conf

# Writable by any user, so that compose can run as the one who owns the mounted folders.
RUN useradd --no-log-init --uid 10001 --home-dir /cache researcher \
    && install -d -m 1777 /cache /work/lightning_logs
ENV RHYTHMSEG_CACHE=/cache HOME=/cache USER=researcher WANDB_DIR=/work/lightning_logs
USER 10001
WORKDIR /work
ENTRYPOINT ["rhythmseg"]
CMD ["--help"]
