"""The lists, pictures and labels that a .data file leads to, as one fork of Darknet reads them."""
