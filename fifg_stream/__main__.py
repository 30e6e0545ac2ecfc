from fifg_stream.cli.main import program

program()
