services:
  hermes:
    container_name: hermes-e2e
    build:
      context: ../..
      dockerfile: tests-e2e/docker/Dockerfile
    init: true
    # The suite serves its model and its test pages on the host's loopback.
    network_mode: host
    # Docker's default profiles keep bubblewrap from making namespaces and mounting /proc.
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
