"""What `darkcli tensor` does beyond the methods of `Tensor`."""
