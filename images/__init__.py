"""Cell to locked environment to process: resolving, Dockerfiles and the backends."""
