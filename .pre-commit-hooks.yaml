- id: darkcli-check
  name: darkcli check
  description: Find faults in Darknet cfgs.
  entry: darkcli check
  language: python
  files: \.cfg$
  exclude: (^|/)(setup|pyvenv|ansible|\.[^/]*)\.cfg$
