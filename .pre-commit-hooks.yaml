- id: darkcli-check
  name: darkcli check
  description: Find faults in Darknet cfgs.
  entry: darkcli check --skip-foreign
  language: python
  files: \.cfg$
