FROM python:3.11-slim-bookworm

# cuda or cpu. PyTorch's CUDA build brings its own libraries; the host needs only the driver.
ARG DEVICE=cuda

# earwire's CPU kernels and Triton's launchers are compiled on first use, and pyworld as it is installed.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /source
COPY requirements.txt constraints.txt ./
# hadolint ignore=DL3013
RUN case "$DEVICE" in \
      cpu) pip install --no-cache-dir --no-deps -c constraints.txt \
             --index-url https://download.pytorch.org/whl/cpu torch ;; \
      cuda) ;; \
      *) echo "DEVICE must be cuda or cpu" >&2; exit 1 ;; \
    esac \
    && pip install --no-cache-dir -c constraints.txt -r requirements.txt pyworld
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 1000 earwire \
    && install -d -o earwire /runs /models

USER 1000
WORKDIR /home/earwire
ENV EARWIRE_HOME=/runs \
    HF_HOME=/models \
    EARWIRE_SHARE=container \
    STREAMLIT_SERVER_ADDRESS=0.0.0.0 \
    STREAMLIT_SERVER_HEADLESS=true
VOLUME ["/runs", "/models"]
EXPOSE 8501
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/_stcore/health', timeout=5)"]
ENTRYPOINT ["earwire"]
CMD ["app"]
