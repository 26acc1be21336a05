FROM python:3.11-slim-bookworm AS build

# PyTorch's CPU wheels are a fifth the size of PyPI's. Leave this empty for PyPI's, which bring CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY constraints.txt ./
RUN python -m venv /opt/vqagate \
    && /opt/vqagate/bin/pip install -c constraints.txt ${TORCH_INDEX:+--extra-index-url $TORCH_INDEX} torch torchvision
COPY pyproject.toml README.md LICENSE ./
COPY app app
RUN /opt/vqagate/bin/pip install -c constraints.txt '.[eval,postgres,video]'

FROM python:3.11-slim-bookworm

LABEL org.opencontainers.image.description="An uncertainty gate for surgical VQA. Research software, not a medical device."
# A new named volume takes its owner from its folder, so the gate can write to it.
RUN useradd --uid 10001 --create-home vqagate && install -d -o vqagate /models /data
COPY --from=build /opt/vqagate /opt/vqagate
ENV PATH=/opt/vqagate/bin:$PATH VQAGATE_MODELS_DIR=/models VQAGATE_DATA_DIR=/data
# The gate sets these itself. They also hold for any other Python that is run in this image, which has no compiler.
ENV USE_HUB_KERNELS=NO TORCH_DISABLE_NATIVE_JIT=1
USER 10001
VOLUME /models /data
# Runs and reports are patient data, so by default they are written beside the audit trail.
WORKDIR /data
EXPOSE 8000
# The first start downloads the weights. The check ignores any proxy that those downloads use.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["vqagate"]
CMD ["serve", "--host", "0.0.0.0"]
