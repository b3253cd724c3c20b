"""From folders of audio to training batches. Nothing here imports JAX."""
