"""The routes. Each hands over to the store or to memory."""

from storymark_api.routes import characters, deployment, events, memory, stories

# Recall is matched first, since it is called most.
ROUTERS = (memory.router, events.router, characters.router, stories.router, deployment.router)
