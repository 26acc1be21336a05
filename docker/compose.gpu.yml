# The gate on an NVIDIA GPU. The host needs the driver and the NVIDIA Container Toolkit.
services:
  gate:
    image: vqagate:cuda
    build:
      args:
        TORCH_INDEX: ""
    environment:
      # Named, so that a GPU that cannot be seen stops start-up instead of serving the small models.
      VQAGATE_PROFILE: gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
