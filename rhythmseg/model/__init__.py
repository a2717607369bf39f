"""A front-end, a network and a task as one model, and the file that stores it."""
