# The gate on an NVIDIA GPU. The host needs driver 580 or later and the NVIDIA Container Toolkit,
# and the card must be a T4 (sm_75) or newer.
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
