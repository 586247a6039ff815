from bbtf.cli import program

program()
