"""Memory in live chat: a reply of our own, and following the history that a chat app sends."""
