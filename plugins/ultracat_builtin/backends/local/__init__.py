"""What the back ends that hold the weights share: the checkpoint, its tokens, and reading their scores."""
