"""What Storymark runs on: Redis, Qdrant, the embedder, the model and the wake-up."""
