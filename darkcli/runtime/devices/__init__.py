"""What TFLite and ncnn have in common: a graph of a few operators, the rules, and the checksum."""
