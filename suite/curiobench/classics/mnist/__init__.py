"""RND's prediction error as a function of the training count, on MNIST."""
