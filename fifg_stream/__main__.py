from fifg_stream.cli.main import main

main()
