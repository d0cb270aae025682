from frazil.cli.main import main

main()
