"""The routes that give out predictions and the model, and the client that follows them."""
