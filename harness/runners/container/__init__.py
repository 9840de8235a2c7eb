"""Runs a binary in containers, through the Docker engine that DOCKER_HOST names."""

from harness.runners.container.runner import ContainerRunner

__all__ = ["ContainerRunner"]
