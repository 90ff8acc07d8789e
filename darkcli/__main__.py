from darkcli.cli import main

main(prog_name="darkcli")
