"""The ncnn engine: programs as a .param and a .bin, and running those in ncnn."""
