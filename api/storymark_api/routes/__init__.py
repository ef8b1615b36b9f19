"""The routes. Each hands over to the store or to memory."""

from storymark_api.routes import characters, deployment, events, memory, proxy, reply, stories

# Recall is matched first, since it is called most.
ROUTERS = [
    module.router for module in (memory, events, proxy, reply, characters, stories, deployment)
]
