"""The TFLite engine: programs as flatbuffers, and running those in LiteRT."""
